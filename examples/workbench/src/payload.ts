// Validates the manifest's account of the payload, and then the payload itself.

import {Field} from './field.js';
import {Bytes, Folder} from './folder.js';

const ELEMENT_BYTES = {
  f32: 4,
  f64: 8,
  f16: 2,
  bf16: 2,
  i8: 1,
  u8: 1,
  i16: 2,
  u16: 2,
  i32: 4,
  u32: 4,
  i64: 8,
  u64: 8,
  bool: 1
};
type DType = keyof typeof ELEMENT_BYTES;

export interface StoredTensor {
  readonly name: string;
  readonly dtype: DType;
  readonly shape: readonly number[];
  readonly offset: number;
  readonly bytes: number;
}

export interface Payload {
  readonly file: string;
  readonly bytes: number;
  readonly sha256: string;
  readonly tensors: ReadonlyMap<string, StoredTensor>;
}

export function elementCount(shape: readonly number[]): number {
  return shape.reduce((count, size) => count * size, 1);
}

export function shapeText(shape: readonly(number | string)[]): string {
  return `[${shape.join(', ')}]`;
}

function parseTensor(field: Field, payloadBytes: number): StoredTensor {
  const name = field.get('name').text();
  const dtype = field.get('dtype').oneOf(...Object.keys(ELEMENT_BYTES) as DType[]);
  const shape = field.get('shape').list().map((size) => size.size());
  const offset = field.get('offset').size();
  const bytes = field.get('bytes').size();
  const needed = elementCount(shape) * ELEMENT_BYTES[dtype];
  if (bytes !== needed) {
    field.refuse(`("${name}") has ${bytes} bytes, but ${dtype}${shapeText(shape)} takes ${needed}`);
  }
  if (offset + bytes > payloadBytes) {
    field.refuse(`("${name}") ends at byte ${offset + bytes}, past the payload's ${payloadBytes}`);
  }
  return {name, dtype, shape, offset, bytes};
}

function checkOverlaps(field: Field, tensors: Iterable<StoredTensor>): void {
  const sorted = [...tensors].filter(({bytes}) => bytes > 0).sort((a, b) => a.offset - b.offset);
  for (let i = 1; i < sorted.length; ++i) {
    if (sorted[i].offset < sorted[i - 1].offset + sorted[i - 1].bytes) {
      field.refuse(`"${sorted[i - 1].name}" and "${sorted[i].name}" overlap`);
    }
  }
}

export function parsePayload(manifest: Field): Payload {
  const payload = manifest.get('payload');
  payload.get('byte_order').oneOf('little');
  const bytes = payload.get('bytes').size();
  const sha256 = payload.get('sha256').text().toLowerCase();
  if (!/^[0-9a-f]{64}$/.test(sha256)) {
    payload.get('sha256').refuse('must be 64 hexadecimal digits');
  }
  const tensors = new Map<string, StoredTensor>();
  for (const field of manifest.get('tensors').list()) {
    const tensor = parseTensor(field, bytes);
    if (tensors.has(tensor.name)) {
      field.refuse(`repeats the name "${tensor.name}"`);
    }
    tensors.set(tensor.name, tensor);
  }
  checkOverlaps(manifest.get('tensors'), tensors.values());
  return {file: payload.get('file').fileName(), bytes, sha256, tensors};
}

async function sha256Of(bytes: Bytes): Promise<string> {
  if (!isSecureContext) {
    throw new Error('the browser offers SHA-256 only to pages from 127.0.0.1, localhost or HTTPS');
  }
  const digest = new Uint8Array(await crypto.subtle.digest('SHA-256', bytes));
  return Array.from(digest, (byte) => byte.toString(16).padStart(2, '0')).join('');
}

/** The payload's bytes, once their length and their digest are right. */
export async function readVerified(folder: Folder, payload: Payload): Promise<DataView> {
  const bytes = await folder.read(payload.file);
  if (bytes.length !== payload.bytes) {
    throw new Error(
        `${payload.file} has ${bytes.length} bytes, but the manifest says ${payload.bytes}`);
  }
  const digest = await sha256Of(bytes);
  if (digest !== payload.sha256) {
    throw new Error(
        `${payload.file} is damaged: its SHA-256 is ${digest}, ` +
        `but the manifest says ${payload.sha256}`);
  }
  return new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
}
