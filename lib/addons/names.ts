// Quotes names that users typed, and suggests what they meant.
import { nearestName } from '../runtime/spelling.ts';

/** A sentence to follow the news that a name is unknown. */
export function suggestion(given: string, known: readonly string[]): string {
  const nearest = nearestName(given, known);
  if (nearest) return `Did you mean "${nearest}"?`;
  return known.length > 0 ? `There are: ${known.join(', ')}` : 'There are none';
}

export function quoted(name: string): string {
  return JSON.stringify(name.slice(0, 64));
}
