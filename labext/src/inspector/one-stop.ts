/** Many elements as one Tab stop, with the up and down keys to move among them. */

type Item = HTMLElement | SVGElement;

const SIDEWAYS: Record<string, string> = { ArrowLeft: "ArrowUp", ArrowRight: "ArrowDown" };

/**
 * `onMove` is told which item a key has moved to. Without `isSideways`, left and right stay free
 * for the stages. Returns how to put the Tab stop on an item.
 */
export function asOneStop(
  items: Item[],
  onMove: (index: number) => void = () => {},
  isSideways = false,
): (index: number) => void {
  const enter = (at: number) => items.forEach((item, i) => (item.tabIndex = i === at ? 0 : -1));
  enter(0);
  items.forEach((item, i) => {
    item.addEventListener("focus", () => enter(i));
    item.addEventListener("keydown", (event) => {
      const { key, altKey, ctrlKey, metaKey } = event as KeyboardEvent;
      const distance = { ArrowUp: items.length - 1, ArrowDown: 1 }[
        (isSideways && SIDEWAYS[key]) || key
      ];
      if (distance !== undefined && !altKey && !ctrlKey && !metaKey) {
        const next = (i + distance) % items.length;
        event.preventDefault();
        onMove(next);
        items[next].focus();
      }
    });
  });
  return enter;
}
