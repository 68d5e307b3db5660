// The page's files, read once, so that no request ever names a path on disk.
import { readFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { programPath } from '../../lib/runtime/programs.ts';

export interface Asset {
  readonly type: string;
  readonly body: string | Buffer;
}

const HTML = `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<title>Rockpool</title>
<link rel="icon" href="/icon.svg">
<link rel="stylesheet" href="/main.css">
<script type="module" src="/main.js"></script>
</head>
<body><noscript>The dashboard needs JavaScript. "rockpool status" shows the same in a terminal.</noscript></body>
</html>
`;

const ICON = `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 32 32">
<rect width="32" height="32" rx="8" fill="#0b6b75"/>
<g fill="none" stroke="#fff" stroke-width="2.4" stroke-linecap="round">
<path d="M6 19q2.5-3 5 0t5 0 5 0 5 0"/><path d="M11 25q2.5-3 5 0t5 0" opacity=".6"/>
</g><path d="M10 14l4-8 3 4 2-2 3 6z" fill="#fff"/></svg>
`;

/** By the path at which each is served. */
export async function loadAssets(): Promise<ReadonlyMap<string, Asset>> {
  const script = programPath('dashboard');
  return new Map<string, Asset>([
    ['/', { type: 'text/html', body: HTML }],
    ['/icon.svg', { type: 'image/svg+xml', body: ICON }],
    ['/main.js', { type: 'text/javascript', body: await readFile(script) }],
    ['/main.css', { type: 'text/css', body: await readFile(join(dirname(script), 'main.css')) }],
  ]);
}
