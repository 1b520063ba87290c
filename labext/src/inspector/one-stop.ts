/** Many elements as one Tab stop, with the up and down keys to move among them. */

type Item = HTMLElement | SVGElement;

/** `onMove` is told which item a key has moved to. Left and right stay free for the stages. */
export function asOneStop(items: Item[], onMove: (index: number) => void = () => {}): void {
  const enter = (at: number) => items.forEach((item, i) => (item.tabIndex = i === at ? 0 : -1));
  enter(0);
  items.forEach((item, i) => {
    item.addEventListener("focus", () => enter(i));
    item.addEventListener("keydown", (event) => {
      const { key, altKey, ctrlKey, metaKey } = event as KeyboardEvent;
      const distance = { ArrowUp: items.length - 1, ArrowDown: 1 }[key];
      if (distance !== undefined && !altKey && !ctrlKey && !metaKey) {
        const next = (i + distance) % items.length;
        event.preventDefault();
        onMove(next);
        items[next].focus();
      }
    });
  });
}
