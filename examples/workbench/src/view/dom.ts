// Finds and makes elements. Text is only ever appended, so a name from a file cannot become markup.

export function byId<T extends HTMLElement = HTMLElement>(id: string): T {
  const found = document.getElementById(id);
  if (found === null) {
    throw new Error(`the page has no element #${id}`);
  }
  return found as T;
}

export function element<Tag extends keyof HTMLElementTagNameMap>(
    tag: Tag, className: string, ...children: (Node|string)[]): HTMLElementTagNameMap[Tag] {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

export function tableRow(heading: string, cells: readonly(Node | string)[]): HTMLTableRowElement {
  const first = element('th', '', heading);
  first.scope = 'row';
  return element('tr', '', first, ...cells.map((cell) => element('td', '', cell)));
}
