// The model as plain loops over typed arrays. Sums are taken in double, as all numbers are here.

import {Batch, Engine} from './engine.js';
import {Layer, Model} from './model.js';

function dense(x: Float32Array, layer: Layer, y: Float32Array, rows: number): void {
  const {inputs, outputs, weights, bias} = layer;
  for (let row = 0; row < rows; ++row) {
    for (let j = 0; j < outputs; ++j) {
      let sum = bias[j];
      for (let k = 0; k < inputs; ++k) {
        sum += x[row * inputs + k] * weights[k * outputs + j];
      }
      y[row * outputs + j] = sum;
    }
  }
}

function relu(values: Float32Array): void {
  for (let i = 0; i < values.length; ++i) {
    values[i] = Math.max(values[i], 0);
  }
}

function softmax(x: Float32Array, y: Float32Array, columns: number): void {
  for (let start = 0; start < x.length; start += columns) {
    const end = start + columns;
    let largest = -Infinity;
    for (let i = start; i < end; ++i) {
      largest = Math.max(largest, x[i]);
    }
    let sum = 0;
    for (let i = start; i < end; ++i) {
      y[i] = Math.exp(x[i] - largest);
      sum += y[i];
    }
    for (let i = start; i < end; ++i) {
      y[i] /= sum;
    }
  }
}

export function referenceEngine(model: Model): Engine {
  function batch(rows: number): Batch {
    const input = new Float32Array(rows * model.inputs);
    const results = model.layers.map((layer) => new Float32Array(rows * layer.outputs));
    const logits = results[results.length - 1];
    const probabilities = new Float32Array(logits.length);

    function run(): void {
      for (let i = 0; i < results.length; ++i) {
        dense(i === 0 ? input : results[i - 1], model.layers[i], results[i], rows);
        if (results[i] !== logits) {
          relu(results[i]);
        }
      }
      softmax(logits, probabilities, model.classes);
    }
    return {
      setInput: (values) => input.set(values),
      run,
      outputs: () => ({logits: logits.slice(), probabilities: probabilities.slice()}),
      release: () => {},
    };
  }
  return {batch};
}
