// Where files come from: the server, or a folder that the person chose.

export type Bytes = Uint8Array<ArrayBuffer>;

export interface Folder {
  readonly name: string;
  /** `path` is relative, with forward slashes. */
  read(path: string): Promise<Bytes>;
}

export function servedFolder(name: string, url: string): Folder {
  async function read(path: string): Promise<Bytes> {
    const address = `${url}/${path.split('/').map(encodeURIComponent).join('/')}`;
    const response = await fetch(address, {cache: 'no-cache'}).catch(() => undefined);
    if (response === undefined) {
      throw new Error(`${path}: the server does not answer`);
    }
    if (!response.ok) {
      throw new Error(`${path}: the server answers ${response.status} ${response.statusText}`);
    }
    return new Uint8Array(await response.arrayBuffer());
  }
  return {name, read};
}

/** The files of an `<input webkitdirectory>`, of which there must be at least one. */
export function chosenFolder(files: readonly File[]): Folder {
  const name = files[0].webkitRelativePath.split('/')[0];
  async function read(path: string): Promise<Bytes> {
    const steps = path.split('/').filter((step) => step !== '' && step !== '.');
    const wanted = [name, ...steps].join('/');
    const file = files.find((candidate) => candidate.webkitRelativePath === wanted);
    if (file === undefined) {
      throw new Error(`${path}: the folder has no such file`);
    }
    return new Uint8Array(await file.arrayBuffer());
  }
  return {name, read};
}
