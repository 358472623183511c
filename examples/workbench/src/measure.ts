// Times warm runs. The engines take turns, so that a busy moment slows them all alike.

import {Batch, Engine} from './engine.js';
import {Model} from './model.js';

export const LARGE_BATCH = 1024;

const ROUNDS = 11;

/** A browser's clock may tick only once a millisecond. */
const SAMPLE_MILLISECONDS = 20;

const PAGE_BYTES = 65536;

export interface Figures {
  readonly oneRowMilliseconds: number;
  readonly largeBatchMilliseconds: number;
  readonly peakPages?: number;  // A memory never shrinks.
  readonly allocationsPerRun?: number;
}

class Stopwatch {
  runs = 0;
  private repeats = 1;
  private readonly samples: number[] = [];

  constructor(private readonly batch: Batch) {}

  /** Finds how many runs fill a sample, which also gives the compiler time to optimise them. */
  warmUp(): void {
    while (this.time() < SAMPLE_MILLISECONDS) {
      this.repeats *= 2;
    }
  }

  sample(): void {
    this.samples.push(this.time() / this.repeats);
  }

  /** The median time of a run. */
  finish(): number {
    this.batch.release();
    return this.samples.sort((a, b) => a - b)[this.samples.length >> 1];
  }

  private time(): number {
    const begin = performance.now();
    for (let i = 0; i < this.repeats; ++i) {
      this.batch.run();
    }
    this.runs += this.repeats;
    return performance.now() - begin;
  }
}

/** The golden inputs over and over or, without any, random values from 0 to 1. */
function inputFor(model: Model, rows: number): Float32Array {
  const source = model.golden.at(0)?.input;
  const value = (i: number) => source === undefined ? Math.random() : source[i % source.length];
  return Float32Array.from({length: rows * model.inputs}, (_, i) => value(i));
}

function letThePageDraw(): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve));
}

export async function measure(model: Model, engines: readonly Engine[]): Promise<Figures[]> {
  const inputs = [inputFor(model, 1), inputFor(model, LARGE_BATCH)];
  const watches = engines.map((engine) => inputs.map((input) => {
    const batch = engine.batch(input.length / model.inputs);
    batch.setInput(input);
    return new Stopwatch(batch);
  }));
  for (const watch of watches.flat()) {
    await letThePageDraw();
    watch.warmUp();
    watch.warmUp();
    watch.runs = 0;
  }

  const allocationsBefore = engines.map((engine) => engine.module?.allocations() ?? 0);
  for (let round = 0; round < ROUNDS; ++round) {
    for (const watch of watches.flat()) {
      await letThePageDraw();
      watch.sample();
    }
  }

  return engines.map(({module}, i) => {
    const [oneRow, largeBatch] = watches[i];
    const runs = oneRow.runs + largeBatch.runs;
    return {
      allocationsPerRun: module && (module.allocations() - allocationsBefore[i]) / runs,
      peakPages: module && module.memory.buffer.byteLength / PAGE_BYTES,
      oneRowMilliseconds: oneRow.finish(),
      largeBatchMilliseconds: largeBatch.finish(),
    };
  });
}

export function javaScriptEngine(): string {
  const browsers: [RegExp, string][] = [
    [/Firefox\/(\d+)/, 'SpiderMonkey in Firefox'],
    [/Chrome\/(\d+)/, 'V8 in Chromium'],
    [/Version\/([\d.]+).*Safari/, 'JavaScriptCore in Safari'],
  ];
  for (const [pattern, name] of browsers) {
    const match = pattern.exec(navigator.userAgent);
    if (match !== null) {
      return `${name} ${match[1]}`;
    }
  }
  return navigator.userAgent;
}
