// The class, with a logit and a probability bar for each label.

import {argmax} from '../compare.js';
import {Outputs} from '../engine.js';

import {byId, element, tableRow} from './dom.js';
import {NOT_APPLICABLE, percent} from './numbers.js';

function bar(probability: number): HTMLElement {
  const fill = element('div', 'fill');
  fill.style.width = percent(probability);
  return element('div', 'bar', fill);
}

function showAnswer(label: string, remark: string): void {
  byId('answer').textContent = label;
  byId('answer').classList.toggle('long', label.length > 2);
  byId('confidence').textContent = remark;
}

export function showPrediction(labels: readonly string[], outputs?: Outputs): void {
  if (outputs === undefined) {
    showAnswer('?', 'Draw, or pick a sample');
    const blank = (label: string) => tableRow(label, [bar(0), NOT_APPLICABLE, NOT_APPLICABLE]);
    byId('classes').replaceChildren(...labels.map(blank));
    return;
  }
  const {logits, probabilities} = outputs;
  const best = argmax(probabilities);
  if (Number.isNaN(probabilities[best])) {
    showAnswer('?', 'The result is NaN');
  } else {
    showAnswer(labels[best], `with probability ${percent(probabilities[best])}`);
  }
  const rows = labels.map((label, i) => {
    const cells = [bar(probabilities[i] || 0), percent(probabilities[i]), logits[i].toFixed(3)];
    return tableRow(label, cells);
  });
  rows[best].className = 'best';
  byId('classes').replaceChildren(...rows);
}
