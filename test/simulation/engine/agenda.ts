// What is due when: a binary heap. Things that are due at the same time keep the order in which they were added.

export interface Due {
  readonly at: number;
  readonly order: number;
}

const precedes = (a: Due, b: Due): boolean => a.at < b.at || (a.at === b.at && a.order < b.order);

export class Agenda<T extends Due> {
  readonly #heap: T[] = [];

  add(item: T): void {
    const heap = this.#heap;
    let index = heap.length;
    while (index > 0) {
      const parent = heap[(index - 1) >> 1];
      if (!parent || !precedes(item, parent)) break;
      heap[index] = parent;
      index = (index - 1) >> 1;
    }
    heap[index] = item;
  }

  take(): T | undefined {
    const heap = this.#heap;
    const first = heap[0];
    const last = heap.pop();
    if (!last || heap.length === 0) return first;
    let index = 0;
    for (let at = 1; at < heap.length; at = 2 * index + 1) {
      const left = heap[at];
      const right = at + 1 < heap.length ? heap[at + 1] : undefined;
      const child = left && right && precedes(right, left) ? right : left;
      if (!child || !precedes(child, last)) break;
      heap[index] = child;
      index = child === left ? at : at + 1;
    }
    heap[index] = last;
    return first;
  }
}
