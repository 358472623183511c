// Connects the page's controls to the model and the panels.

import {chosenFolder, Folder, servedFolder} from './folder.js';
import {Lineup, startLineup} from './lineup.js';
import {loadModel, Model} from './model.js';
import {Session} from './session.js';
import {showAccuracy} from './view/accuracy_panel.js';
import {byId, element} from './view/dom.js';
import {InputPanel} from './view/input_panel.js';
import {whole} from './view/numbers.js';
import {showPrediction} from './view/prediction_panel.js';
import {SpeedPanel} from './view/speed_panel.js';

const DIGITS = servedFolder('mlp', 'model');

let session: Session|undefined;
let input: Float32Array|undefined;
let latestOpening = 0;

const speedPanel = new SpeedPanel();
const inputPanel = new InputPanel((values) => {
  input = values;
  refresh();
});

function refresh(): void {
  if (session !== undefined) {
    const {outputs, comparisons} = session.run(input);
    showPrediction(session.model.labels, outputs);
    showAccuracy(session.model, comparisons);
  }
}

/** No result stays on the page beside an error. */
function showError(heading: string, error: unknown): void {
  session = undefined;
  byId('error-heading').textContent = heading;
  byId('error-text').textContent = error instanceof Error ? error.message : `${error}`;
  byId('digits').hidden = false;
  document.body.dataset.state = 'error';
}

function showSummary({name, inputs, layers, sha256}: Model): void {
  const sizes = [inputs, ...layers.map(({outputs}) => outputs)].join(' → ');
  const count = layers.reduce((sum, {weights, bias}) => sum + weights.length + bias.length, 0);
  byId('model').textContent = `${name} · ${sizes} · ${whole(count)} parameters`;
  byId('digest').textContent = `SHA-256 verified: ${sha256.slice(0, 8)}`;
  byId('digest').title = sha256;
}

/** Starts with the first engine. */
function showEngines(model: Model, lineup: Lineup): void {
  const choices = lineup.compiled.map((contender, i) => {
    const radio = Object.assign(element('input', ''), {type: 'radio', name: 'engine'});
    function choose(): void {
      session = new Session(model, contender, lineup.reference);
      byId('engine').textContent = `WebAssembly: ${contender.description}`;
      refresh();
    }
    radio.addEventListener('change', choose);
    if (i === 0) {
      radio.checked = true;
      choose();
    }
    return element('label', '', radio, element('span', '', contender.name));
  });
  byId('engines').replaceChildren(...choices);
}

async function open(folder: Folder): Promise<void> {
  const opening = ++latestOpening;
  session = undefined;
  document.body.dataset.state = 'loading';
  try {
    const model = await loadModel(folder);
    const lineup = await startLineup(model);
    if (opening === latestOpening) {
      showSummary(model);
      inputPanel.show(model);
      showEngines(model, lineup);
      speedPanel.show(lineup);
      byId('digits').hidden = folder === DIGITS;
      document.body.dataset.state = 'ready';
    }
  } catch (error) {
    if (opening === latestOpening) {
      showError(`The model “${folder.name}” was not loaded`, error);
    }
  }
}

const folderInput = byId<HTMLInputElement>('folder');
folderInput.addEventListener('change', () => {
  const files = [...folderInput.files ?? []];
  folderInput.value = '';  // So that the same folder can be chosen again, once it is mended.
  if (files.length > 0) {
    void open(chosenFolder(files));
  }
});
byId('open').addEventListener('click', () => folderInput.click());
byId('digits').addEventListener('click', () => open(DIGITS));
byId('policy').addEventListener('change', refresh);
byId('measure').addEventListener('click', () => session && speedPanel.measure(session.model));
addEventListener('error', (event) => showError('The run failed', event.error ?? event.message));
addEventListener('unhandledrejection', (event) => showError('The run failed', event.reason));

void open(DIGITS);
