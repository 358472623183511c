// A value of the manifest with its place there, so that a refusal can name the field.

export class Field {
  constructor(private readonly value: unknown, private readonly path: string = '') {}

  get present(): boolean {
    return this.value !== undefined;
  }

  refuse(reason: string): never {
    throw new Error(`manifest.json: ${this.path || 'the top level'} ${reason}`);
  }

  get(key: string): Field {
    const members = this.members();
    const path = this.path === '' ? key : `${this.path}.${key}`;
    return new Field(Object.hasOwn(members, key) ? members[key] : undefined, path);
  }

  /** This field, or `fallback` in its place if it is absent. */
  or(fallback: unknown): Field {
    return this.present ? this : new Field(fallback, this.path);
  }

  keys(): string[] {
    return Object.keys(this.members());
  }

  list(): Field[] {
    if (!Array.isArray(this.value)) {
      this.mustBe('a list');
    }
    return this.value.map((item: unknown, i) => new Field(item, `${this.path}[${i}]`));
  }

  text(): string {
    return typeof this.value === 'string' ? this.value : this.mustBe('a text');
  }

  nonNegative(): number {
    const fits = typeof this.value === 'number' && Number.isFinite(this.value) && this.value >= 0;
    return fits ? this.value : this.mustBe('a number, 0 or more');
  }

  size(): number {
    const fits = typeof this.value === 'number' && Number.isSafeInteger(this.value);
    return fits && this.value >= 0 ? this.value : this.mustBe('a whole number, 0 or more');
  }

  /** A size, or a symbol such as "batch". */
  sizeOrSymbol(): number|string {
    return typeof this.value === 'string' ? this.value : this.size();
  }

  oneOf<T extends string|number>(...allowed: T[]): T {
    const found = allowed.find((candidate) => candidate === this.value);
    return found ?? this.mustBe(allowed.map((value) => JSON.stringify(value)).join(' or '));
  }

  /** A path that cannot leave the model's folder. */
  fileName(): string {
    const name = this.text();
    const escapes = name.startsWith('/') || name.split('/').includes('..') || /[\\:\0]/.test(name);
    return name === '' || escapes ? this.mustBe('a file inside the model\'s folder') : name;
  }

  private members(): Record<string, unknown> {
    if (typeof this.value !== 'object' || this.value === null || Array.isArray(this.value)) {
      this.mustBe('an object');
    }
    return this.value as Record<string, unknown>;
  }

  private mustBe(wanted: string): never {
    const found = this.present ? JSON.stringify(this.value).slice(0, 80) : 'missing';
    this.refuse(`is ${found}, but must be ${wanted}`);
  }
}
