// Each engine's size, memory and speed.

import {Contender, Lineup} from '../lineup.js';
import {Figures, javaScriptEngine, LARGE_BATCH, measure} from '../measure.js';
import {Model} from '../model.js';

import {byId, tableRow} from './dom.js';
import {duration, NOT_APPLICABLE, threeDigits, whole} from './numbers.js';

const NOT_YET = '·';

function orNotApplicable(value: number|undefined, format: (value: number) => string): string {
  return value === undefined ? NOT_APPLICABLE : format(value);
}

function warmCells(figures: Figures, reference: Figures): string[] {
  const batch = figures.largeBatchMilliseconds;
  return [
    duration(figures.oneRowMilliseconds),
    duration(batch),
    threeDigits(LARGE_BATCH * 1000 / batch),
    `${threeDigits(reference.largeBatchMilliseconds / batch)}×`,
    orNotApplicable(figures.peakPages, whole),
    orNotApplicable(figures.allocationsPerRun, threeDigits),
  ];
}

export class SpeedPanel {
  private readonly button = byId<HTMLButtonElement>('measure');
  private contenders: readonly Contender[] = [];

  constructor() {
    byId('runtime').textContent = javaScriptEngine();
  }

  show(lineup: Lineup): void {
    this.contenders = [...lineup.compiled, lineup.reference];
    this.fill();
  }

  async measure(model: Model): Promise<void> {
    const contenders = this.contenders;
    this.button.disabled = true;
    this.button.textContent = 'Measuring…';
    try {
      const figures = await measure(model, contenders.map(({engine}) => engine));
      if (contenders === this.contenders) {  // Or else another model was opened meanwhile.
        this.fill(figures);
      }
    } finally {
      this.button.disabled = false;
      this.button.textContent = 'Measure';
    }
  }

  private fill(figures?: readonly Figures[]): void {
    const rows = this.contenders.map(({name, moduleBytes, coldMilliseconds}, i) => {
      const warm = figures === undefined ? new Array<string>(6).fill(NOT_YET) :
                                           warmCells(figures[i], figures[figures.length - 1]);
      const cold = `${coldMilliseconds.toFixed(1)} ms`;
      return tableRow(name, [orNotApplicable(moduleBytes, whole), cold, ...warm]);
    });
    byId('figures').replaceChildren(...rows);
  }
}
