// What a search means.

/** Every word of the search must be somewhere in the text, in any case. */
export function matcherOf(search: string | null): (text: string) => boolean {
  const words = (search ?? '').toLowerCase().split(/\s+/);
  return (text) => {
    const lowered = text.toLowerCase();
    return words.every((word) => lowered.includes(word));
  };
}
