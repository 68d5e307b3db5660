// A table that sorts by any column and shows a page at a time, so that 1,200 rows cost no more than 50.
import type { ComponentChildren, JSX } from 'preact';
import { useRef } from 'preact/hooks';
import { byName, number } from '../format.ts';
import { setParams, useRoute } from '../route.ts';

export interface Column<Row> {
  readonly title: string;
  readonly cell: (row: Row) => ComponentChildren;
  /** Makes it sortable. Names first sort from A, and numbers from the largest. */
  readonly order?: (row: Row) => string | number;
  readonly isNumeric?: boolean;
}

interface TableProps<Row> {
  readonly caption: string;
  /** The first names the row. */
  readonly columns: readonly Column<Row>[];
  /** In the order in which they are shown until a column is chosen. */
  readonly rows: readonly Row[];
  readonly keyOf: (row: Row) => string;
  /** Sets its parameters in the URL apart from those of another table on the screen. */
  readonly prefix?: string;
  readonly pageSize?: number;
}

const idOf = ({ title }: { readonly title: string }): string => title.toLowerCase().replace(/\W+/g, '-');

function sortedBy<Row>(rows: readonly Row[], order: (row: Row) => string | number, isReversed: boolean): Row[] {
  return rows.toSorted((one, other) => {
    const [first, second] = isReversed ? [order(other), order(one)] : [order(one), order(other)];
    return typeof first === 'number' && typeof second === 'number' ? second - first : byName(`${first}`, `${second}`);
  });
}

interface PagerProps {
  readonly caption: string;
  readonly page: number;
  readonly pageSize: number;
  readonly total: number;
  readonly turnTo: (page: number) => void;
}

/** A button that is really disabled would drop the focus on the last page. */
function Pager({ caption, page, pageSize, total, turnTo }: PagerProps): JSX.Element {
  const [isFirst, isLast] = [page === 1, page * pageSize >= total];
  return (
    <nav class="pager" aria-label={`Pages of ${caption}`}>
      <span aria-live="polite">
        {number((page - 1) * pageSize + 1)} to {number(Math.min(total, page * pageSize))} of {number(total)}
      </span>
      <button type="button" aria-disabled={isFirst} onClick={() => isFirst || turnTo(page - 1)}>
        Previous
      </button>
      <button type="button" aria-disabled={isLast} onClick={() => isLast || turnTo(page + 1)}>
        Next
      </button>
    </nav>
  );
}

export function Table<Row>(props: TableProps<Row>): JSX.Element {
  const { caption, columns, rows, keyOf, prefix = '', pageSize = 50 } = props;
  const { query } = useRoute();
  const focused = useRef('');
  const [sortParam, pageParam] = [`${prefix}sort`, `${prefix}page`];
  const sort = query.get(sortParam) ?? '';
  const isReversed = sort.startsWith('-');
  const chosen = columns.find((column) => idOf(column) === sort.replace(/^-/, ''));
  const sorted = chosen?.order ? sortedBy(rows, chosen.order, isReversed) : rows;
  const asked = Number.parseInt(query.get(pageParam) ?? '', 10) || 1;
  const page = Math.max(1, Math.min(asked, Math.ceil(rows.length / pageSize)));
  // The row that has the focus stays, even when an update has moved it to another page.
  const shown = sorted.filter((row, at) => Math.floor(at / pageSize) === page - 1 || keyOf(row) === focused.current);

  const header = (column: Column<Row>): JSX.Element => {
    const id = idOf(column);
    const isByName = rows[0] !== undefined && typeof column.order?.(rows[0]) === 'string';
    const direction = column !== chosen ? undefined : isByName === isReversed ? 'descending' : 'ascending';
    const choose = (): void => setParams({ [sortParam]: sort === id ? `-${id}` : id, [pageParam]: undefined });
    return (
      <th key={column.title} scope="col" class={column.isNumeric ? 'numeric' : undefined} aria-sort={direction}>
        {column.order ? (
          <button type="button" onClick={choose}>
            {column.title}
          </button>
        ) : (
          column.title
        )}
      </th>
    );
  };
  const line = (row: Row): JSX.Element => {
    const hold = (key: string) => (): void => {
      focused.current = key;
    };
    return (
      <tr key={keyOf(row)} onFocusIn={hold(keyOf(row))} onFocusOut={hold('')}>
        {columns.map(({ title, cell, isNumeric }, index) =>
          index === 0 ? (
            <th key={title} scope="row">
              {cell(row)}
            </th>
          ) : (
            <td key={title} class={isNumeric ? 'numeric' : undefined}>
              {cell(row) ?? <span class="faint">–</span>}
            </td>
          ),
        )}
      </tr>
    );
  };
  const turnTo = (next: number): void => setParams({ [pageParam]: next > 1 ? String(next) : undefined });
  return (
    <>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: on a narrow screen it scrolls sideways, by keyboard too */}
      <section class="scroller" tabIndex={0} aria-label={`Table of ${caption}`}>
        <table aria-label={caption}>
          <thead>
            <tr>{columns.map(header)}</tr>
          </thead>
          <tbody>{shown.map(line)}</tbody>
        </table>
      </section>
      {rows.length > pageSize && <Pager {...{ caption, page, pageSize, turnTo }} total={rows.length} />}
    </>
  );
}
