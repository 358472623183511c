// Where a person draws a digit or picks a sample.

import {argmax, rowsOf} from '../compare.js';
import {Model} from '../model.js';

import {byId, element} from './dom.js';
import {Pad} from './pad.js';

const MOST_SAMPLES = 12;
const LONGEST_CHOICES = 16;  // Characters that fit the pad.

interface Sample {
  readonly values: Float32Array;
  readonly label: string;
}

/** Golden inputs, of each expected class in turn. */
function samplesOf(model: Model): Sample[] {
  const golden = model.golden.at(0);
  const [expected] = golden?.outputs.values() ?? [];
  if (golden === undefined || expected === undefined) {
    return [];
  }
  const classes = rowsOf(expected.values, model.classes).map(argmax);
  const seen = new Array<number>(model.classes).fill(0);
  const all = rowsOf(golden.input, model.inputs).map((values, row) => {
    const index = classes[row];
    return {values, label: model.labels[index], order: seen[index]++ * model.classes + index};
  });
  return all.sort((a, b) => a.order - b.order).slice(0, MOST_SAMPLES);
}

function invitation(labels: readonly string[]): string {
  const choices = new Intl.ListFormat('en-GB', {type: 'disjunction'}).format(labels);
  return choices.length <= LONGEST_CHOICES ? `Draw ${choices}` : 'Draw here';
}

/** One pixel for each value, as a square if they make one. */
function paintPixels(canvas: HTMLCanvasElement, values: Float32Array): HTMLCanvasElement {
  const side = canvas.width = canvas.height = Math.ceil(Math.sqrt(values.length));
  const largest = values.reduce((most, value) => Math.max(most, Math.abs(value)), 1);
  const image = new ImageData(side, side);
  for (const [i, value] of values.entries()) {
    image.data.set([255, 255, 255, 255 * Math.abs(value) / largest], 4 * i);
  }
  canvas.getContext('2d')!.putImageData(image, 0, 0);
  return canvas;
}

export class InputPanel {
  private readonly pad = new Pad(byId('pad'), () => this.choose(this.pad.pixels(this.side)));
  private side = 0;

  /** `onInput` gets one row, or nothing once it is cleared. */
  constructor(private readonly onInput: (values?: Float32Array) => void) {
    byId('clear').addEventListener('click', () => this.clear());
  }

  /** Starts with the model's first sample, if it has any. */
  show(model: Model): void {
    this.side = Math.sqrt(model.inputs);
    const isImage = Number.isInteger(this.side);
    byId('drawing').hidden = !isImage;
    byId('pad-hint').textContent = invitation(model.labels);
    byId('seen-size').textContent = isImage ? `${this.side} × ${this.side}` : `${model.inputs}`;
    const buttons = samplesOf(model).map((sample) => this.sampleButton(sample));
    byId('samples').replaceChildren(...buttons);
    byId('samples-note').textContent = buttons.length > 0 ?
        'Samples from the golden vectors' :
        'This model has no golden vectors to take samples from.';
    this.clear();
    buttons.at(0)?.click();
  }

  private sampleButton({values, label}: Sample): HTMLButtonElement {
    const picture = paintPixels(element('canvas', 'pixels'), values);
    const button = element('button', 'sample', picture, element('span', '', label));
    button.title = `A sample of ${label}`;
    button.addEventListener('click', () => {
      this.pad.clear();
      this.choose(values, button);
    });
    return button;
  }

  private clear(): void {
    this.pad.clear();
    this.choose();
  }

  private choose(values?: Float32Array, sample?: HTMLButtonElement): void {
    for (const button of byId('samples').children) {
      button.setAttribute('aria-pressed', `${button === sample}`);
    }
    byId('pad-hint').hidden = values !== undefined && sample === undefined;
    paintPixels(byId('seen'), values ?? new Float32Array(1));
    this.onInput(values);
  }
}
