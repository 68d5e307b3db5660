// The dashboard's page.
import 'uplot/dist/uPlot.min.css';
import './style/theme.css';
import './style/frame.css';
import './style/parts.css';
import './style/screens.css';
import { render } from 'preact';
import { App } from './app.tsx';
import { keepFocusWithin } from './focus.ts';
import { takeKeyFromLink } from './key.ts';
import { SEARCH_ID } from './parts/filters.tsx';

takeKeyFromLink();
addEventListener('hashchange', takeKeyFromLink);
addEventListener('keydown', (event) => {
  const search = document.getElementById(SEARCH_ID);
  if (!search || event.key !== '/' || event.ctrlKey || event.metaKey || event.target === search) return;
  event.preventDefault();
  search.focus();
});
keepFocusWithin(document.body);
render(<App />, document.body);
