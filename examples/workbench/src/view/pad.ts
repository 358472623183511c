// A canvas to draw on, which turns the drawing into a model's input.

type Point = readonly [x: number, y: number];  // From 0 to 1 across the pad.
type Stroke = Point[];

// The training digits were scaled to the full height of their square and centred. These two are
// their usual pen width and their greatest width, as fractions of it.
const PEN = 0.19;
const WIDEST = 0.68;

/** A narrow 0 is widened by up to this, or its hole would close. A 1 stays narrow. */
const MOST_STRETCH = 1.5;

const SCREEN_PEN = 0.07;

/** A pixel is the mean of this many by this many samples of the drawing. */
const SAMPLES = 16;

function paint(canvas: HTMLCanvasElement, strokes: readonly Stroke[], pen: number): void {
  const context = canvas.getContext('2d')!;
  context.setTransform(canvas.width, 0, 0, canvas.height, 0, 0);
  context.clearRect(0, 0, 1, 1);
  context.lineWidth = pen;
  context.lineCap = context.lineJoin = 'round';
  context.strokeStyle = '#fff';
  context.beginPath();
  for (const stroke of strokes) {
    context.moveTo(stroke[0][0] - 1e-4, stroke[0][1]);  // So that a tap leaves a dot.
    for (const [x, y] of stroke) {
      context.lineTo(x, y);
    }
  }
  context.stroke();
}

function extent(strokes: readonly Stroke[], axis: 0|1): {middle: number, size: number} {
  const values = strokes.flat().map((point) => point[axis]);
  const low = values.reduce((a, b) => Math.min(a, b));
  const high = values.reduce((a, b) => Math.max(a, b));
  return {middle: (low + high) / 2, size: Math.max(high - low, 0.01)};
}

/** The strokes, placed as the training digits were. */
function normalised(strokes: readonly Stroke[]): Stroke[] {
  const across = extent(strokes, 0);
  const down = extent(strokes, 1);
  const yScale = (1 - PEN) / down.size;
  const xScale = Math.min(MOST_STRETCH * yScale, (WIDEST - PEN) / across.size);
  function place([x, y]: Point): Point {
    return [0.5 + (x - across.middle) * xScale, 0.5 + (y - down.middle) * yScale];
  }
  return strokes.map((stroke) => stroke.map(place));
}

/** How much of each of `side` by `side` pixels the strokes cover, from 0 to 1. */
function coverage(strokes: readonly Stroke[], side: number): Float32Array {
  const canvas = document.createElement('canvas');
  const size = canvas.width = canvas.height = side * SAMPLES;
  const context = canvas.getContext('2d', {willReadFrequently: true})!;
  paint(canvas, normalised(strokes), PEN);
  const {data} = context.getImageData(0, 0, size, size);
  const pixels = new Float32Array(side * side);
  for (let y = 0; y < size; ++y) {
    for (let x = 0; x < size; ++x) {
      const alpha = data[4 * (y * size + x) + 3] / 255;
      pixels[Math.floor(y / SAMPLES) * side + Math.floor(x / SAMPLES)] += alpha / SAMPLES ** 2;
    }
  }
  return pixels;
}

export class Pad {
  private strokes: Stroke[] = [];
  private pointer?: number;

  constructor(private readonly canvas: HTMLCanvasElement, private readonly onDraw: () => void) {
    canvas.addEventListener('pointerdown', (event) => this.begin(event));
    canvas.addEventListener('pointermove', (event) => this.extend(event));
    canvas.addEventListener('lostpointercapture', () => this.pointer = undefined);
  }

  /** There must be a drawing. */
  pixels(side: number): Float32Array {
    return coverage(this.strokes, side);
  }

  clear(): void {
    this.strokes = [];
    this.pointer = undefined;
    paint(this.canvas, this.strokes, SCREEN_PEN);
  }

  private begin(event: PointerEvent): void {
    if (event.button === 0 && this.pointer === undefined) {
      this.pointer = event.pointerId;
      this.canvas.setPointerCapture(event.pointerId);
      this.strokes.push([]);
      this.extend(event);
    }
  }

  private extend(event: PointerEvent): void {
    if (event.pointerId !== this.pointer) {
      return;
    }
    const box = this.canvas.getBoundingClientRect();
    const inside = (fraction: number) => Math.min(Math.max(fraction, 0), 1);
    const x = inside((event.clientX - box.left) / box.width);
    const y = inside((event.clientY - box.top) / box.height);
    this.strokes[this.strokes.length - 1].push([x, y]);
    paint(this.canvas, this.strokes, SCREEN_PEN);
    this.onDraw();
  }
}
