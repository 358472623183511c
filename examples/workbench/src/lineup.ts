// Starts every engine that this browser can run, and times each start.

import {Batch, Engine} from './engine.js';
import {Bytes, servedFolder} from './folder.js';
import {Model} from './model.js';
import {referenceEngine} from './reference.js';
import {mlpEngine, separateCallsEngine} from './wasm_engines.js';

export interface Contender {
  readonly name: string;
  readonly description: string;
  readonly engine: Engine;
  readonly oneRow: Batch;
  readonly moduleBytes?: number;
  /** From the module's bytes and the verified weights to the first answer. */
  readonly coldMilliseconds: number;
}

export interface Lineup {
  readonly compiled: readonly Contender[];
  readonly reference: Contender;
}

interface Build {
  readonly name: string;
  readonly description: string;
  readonly file: string;
  readonly start: (model: Model, bytes: Bytes) => Promise<Engine>;
}

const BUILDS: readonly Build[] = [
  {
    name: 'SIMD',
    description: 'run_mlp, on weft\'s 128-bit tiles',
    file: 'mlp.simd.wasm',
    start: mlpEngine,
  },
  {
    name: 'Scalar',
    description: 'run_mlp, on weft\'s reference kernels',
    file: 'mlp.scalar.wasm',
    start: mlpEngine,
  },
  {
    name: 'SIMD calls',
    description: 'matmul, bias_relu, dense and softmax, on the 128-bit kernels',
    file: 'operators.simd.wasm',
    start: separateCallsEngine,
  },
  {
    name: 'Scalar calls',
    description: 'matmul, bias_relu, dense and softmax, on the reference kernels',
    file: 'operators.scalar.wasm',
    start: separateCallsEngine,
  },
];

type Started = Pick<Contender, 'engine'|'oneRow'|'coldMilliseconds'>;

async function coldStart(start: () => Promise<Engine>): Promise<Started> {
  const begin = performance.now();
  const engine = await start();
  const oneRow = engine.batch(1);
  oneRow.run();
  oneRow.outputs();
  return {engine, oneRow, coldMilliseconds: performance.now() - begin};
}

export async function startLineup(model: Model): Promise<Lineup> {
  const site = servedFolder('site', '.');
  const compiled: Contender[] = [];
  for (const {name, description, file, start} of BUILDS) {
    const bytes = await site.read(file);
    try {
      const started = await coldStart(() => start(model, bytes));
      compiled.push({name, description, moduleBytes: bytes.length, ...started});
    } catch (error) {
      // That is how a browser without SIMD answers.
      if (!(error instanceof WebAssembly.CompileError && file.includes('simd'))) {
        throw error;
      }
    }
  }
  const plain = await coldStart(async () => referenceEngine(model));
  const reference = {name: 'TypeScript', description: 'plain loops over typed arrays', ...plain};
  return {compiled, reference};
}
