// Live updates move and remove elements, and a browser then drops the focus. This keeps a keyboard user's place.

/** Puts the focus back where it was, or failing that on the nearest enclosing part that can hold it. */
export function keepFocusWithin(root: HTMLElement): void {
  let holders: HTMLElement[] = [];
  root.addEventListener('focusin', (event) => {
    holders = event.composedPath().filter((target) => target instanceof HTMLElement);
  });
  document.addEventListener('pointerdown', () => {
    holders = [];
  });
  new MutationObserver((changes) => {
    // Chromium keeps the focus of what was moved, but then scrolls to it. Taking the focus anew prevents that.
    const [focused] = holders;
    const moved = changes.flatMap(({ addedNodes }) => [...addedNodes]);
    if (focused && moved.some((node) => node.contains(focused))) focused.blur();
    if (document.activeElement !== document.body) return;
    holders
      .find((element) => element.isConnected && element.matches('a, button, [tabindex]'))
      ?.focus({
        preventScroll: true,
      });
  }).observe(root, { childList: true, subtree: true });
}
