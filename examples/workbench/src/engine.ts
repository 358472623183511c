// What the workbench asks of each way to run a model.

import {MlpCalls} from './module.js';

export interface Outputs {
  readonly logits: Float32Array;
  readonly probabilities: Float32Array;
}

/** The input, activations and outputs for some rows. They are reused by every run. */
export interface Batch {
  setInput(values: Float32Array): void;
  run(): void;
  /** Copies. */
  outputs(): Outputs;
  release(): void;
}

/** It holds a model's weights, which never change and serve all its batches. */
export interface Engine {
  readonly module?: MlpCalls;
  batch(rows: number): Batch;
}

export function runOnce(engine: Engine, input: Float32Array, columns: number): Outputs {
  const batch = engine.batch(input.length / columns);
  try {
    batch.setInput(input);
    batch.run();
    return batch.outputs();
  } finally {
    batch.release();
  }
}
