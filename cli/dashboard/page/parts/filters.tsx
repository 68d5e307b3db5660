// Controls that narrow a screen. Each keeps its value in the URL.
import type { JSX } from 'preact';
import { number } from '../format.ts';
import { setParams, useRoute } from '../route.ts';

export const SEARCH_ID = 'search';

export function Search({ label }: { readonly label: string }): JSX.Element {
  return (
    <search>
      <input
        id={SEARCH_ID}
        type="search"
        aria-label={label}
        aria-keyshortcuts="/"
        placeholder={label}
        autocomplete="off"
        spellcheck={false}
        value={useRoute().query.get('q') ?? ''}
        onInput={({ currentTarget }) => setParams({ q: currentTarget.value, page: undefined })}
      />
      <kbd>/</kbd>
    </search>
  );
}

export interface Choice {
  /** The default's is empty. */
  readonly value: string;
  readonly title: string;
  readonly count?: number;
}

interface ChoicesProps {
  readonly label: string;
  readonly param: string;
  readonly choices: readonly Choice[];
}

export function Choices({ label, param, choices }: ChoicesProps): JSX.Element {
  const given = useRoute().query.get(param);
  const chosen = choices.find(({ value }) => value === given)?.value ?? '';
  return (
    <fieldset class="choices" aria-label={label}>
      {choices.map(({ value, title, count }) => (
        <button
          key={value}
          type="button"
          aria-pressed={value === chosen}
          onClick={() => setParams({ [param]: value, page: undefined })}
        >
          {title} {count !== undefined && <span class="count">{number(count)}</span>}
        </button>
      ))}
    </fieldset>
  );
}
