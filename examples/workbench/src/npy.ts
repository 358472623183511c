// Reads a matrix of floats from a NumPy file.

import {Bytes} from './folder.js';

export interface Matrix {
  readonly rows: number;
  readonly columns: number;
  readonly values: Float32Array|Float64Array;
}

const MAGIC = [0x93, 0x4e, 0x55, 0x4d, 0x50, 0x59];  // "\x93NUMPY"

/** Takes versions 1 to 3, f32 and f64, either byte order, and C or Fortran order. */
export function parseMatrix(file: string, bytes: Bytes): Matrix {
  const version = bytes[MAGIC.length];
  if (bytes.length < 12 || MAGIC.some((byte, i) => bytes[i] !== byte) || version > 3) {
    throw new Error(`${file} is not a .npy file`);
  }
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  const headerStart = version === 1 ? 10 : 12;
  const start = headerStart + (version === 1 ? view.getUint16(8, true) : view.getUint32(8, true));
  const header = new TextDecoder().decode(bytes.subarray(headerStart, start));
  const type = /'descr':\s*'([<>])f([48])'/.exec(header);
  const shape = /'shape':\s*\((\d+),\s*(\d+),?\s*\)/.exec(header);
  if (type === null || shape === null) {
    throw new Error(`${file} must hold a matrix of f32 or f64, but says ${header.slice(0, 100)}`);
  }

  const littleEndian = type[1] === '<';
  const elementBytes = Number(type[2]);
  const rows = Number(shape[1]);
  const columns = Number(shape[2]);
  const needed = start + rows * columns * elementBytes;
  if (bytes.length !== needed) {
    throw new Error(`${file} has ${bytes.length} bytes, but its header calls for ${needed}`);
  }
  const byColumn = /'fortran_order':\s*True/.test(header);
  const values = new (elementBytes === 4 ? Float32Array : Float64Array)(rows * columns);
  for (let i = 0; i < values.length; ++i) {
    const place = byColumn ? (i % columns) * rows + Math.floor(i / columns) : i;
    const offset = start + place * elementBytes;
    values[i] = elementBytes === 4 ? view.getFloat32(offset, littleEndian) :
                                     view.getFloat64(offset, littleEndian);
  }
  return {rows, columns, values};
}
