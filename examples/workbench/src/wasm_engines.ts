// The model in WebAssembly: as one call of run_mlp, or put together from the separate calls.

import {Batch, Engine, Outputs} from './engine.js';
import {Bytes} from './folder.js';
import {Layer, Model} from './model.js';
import {instantiate, MlpCalls, OperatorCalls, Tensor} from './module.js';

function copyIn(module: MlpCalls, layer: Layer): [weights: Tensor, bias: Tensor] {
  return [
    new Tensor(module, [layer.inputs, layer.outputs]).write(layer.weights),
    new Tensor(module, [layer.outputs]).write(layer.bias),
  ];
}

export async function mlpEngine(model: Model, bytes: Bytes): Promise<Engine> {
  const module = await instantiate<MlpCalls>(bytes);
  for (const layer of model.layers) {
    // The module keeps packed copies, which are no tensors, so no call can write to them.
    const [weights, bias] = copyIn(module, layer);
    module.add_layer(weights.address, bias.address);
    weights.destroy();
    bias.destroy();
  }

  function batch(rows: number): Batch {
    const input = new Tensor(module, [rows, model.inputs]);
    const output = new Tensor(module, [2, rows, model.classes]);

    function outputs(): Outputs {
      input.checkCanaries();
      const both = output.read();
      const half = both.length / 2;
      return {logits: both.subarray(0, half), probabilities: both.subarray(half)};
    }
    return {
      setInput: (values) => input.write(values),
      run: () => module.run_mlp(input.address, output.address),
      outputs,
      release: () => [input, output].forEach((tensor) => tensor.destroy()),
    };
  }
  return {module, batch};
}

export async function separateCallsEngine(model: Model, bytes: Bytes): Promise<Engine> {
  const module = await instantiate<OperatorCalls>(bytes);
  const constants = model.layers.map((layer) => copyIn(module, layer));

  function batch(rows: number): Batch {
    const input = new Tensor(module, [rows, model.inputs]);
    const results = model.layers.map((layer) => new Tensor(module, [rows, layer.outputs]));
    const logits = results[results.length - 1];
    const probabilities = new Tensor(module, logits.shape);
    const all = [input, ...results, probabilities];

    function run(): void {
      let x = input;
      for (const [i, y] of results.entries()) {
        const [weights, bias] = constants[i];
        if (y === logits) {
          module.dense(x.address, weights.address, bias.address, y.address);
        } else {
          module.matmul(x.address, weights.address, y.address);
          module.bias_relu(y.address, bias.address, y.address);
        }
        x = y;
      }
      module.softmax(logits.address, probabilities.address);
    }

    function outputs(): Outputs {
      [...all, ...constants.flat()].forEach((tensor) => tensor.checkCanaries());
      return {logits: logits.read(), probabilities: probabilities.read()};
    }
    return {
      setInput: (values) => input.write(values),
      run,
      outputs,
      release: () => all.forEach((tensor) => tensor.destroy()),
    };
  }
  return {module, batch};
}
