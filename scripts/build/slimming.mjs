// Leaves out of a bundle what its libraries bring and never use. Node.js keeps a program's whole text in memory.
import { readFile } from 'node:fs/promises';

/** zod's messages in other languages are more than half of it, and `z.locales` keeps them from being shaken out. */
export const englishZod = {
  name: 'english-zod',
  setup: ({ onLoad }) =>
    onLoad({ filter: /zod[/\\]v4[/\\]locales[/\\]index\.js$/ }, () => ({
      contents: "export { default as en } from './en.js';",
    })),
};

/** esbuild can tell which parts of zod are used only if `z` is the module's own namespace. */
export const shakenZod = {
  name: 'shaken-zod',
  setup: ({ onLoad }) =>
    onLoad({ filter: /\.ts$/ }, async ({ path }) => ({
      contents: (await readFile(path, 'utf8')).replace(/^import \{ z \} from 'zod';$/m, "import * as z from 'zod';"),
      loader: 'ts',
    })),
};

/** The client alone, which is handed its socket: no WebSocket, no SOCKS, and nothing that is meant for browsers. */
export const bareMqtt = {
  name: 'bare-mqtt',
  setup({ onLoad, onResolve }) {
    onLoad({ filter: /node_modules[/\\]mqtt[/\\]build[/\\]index\.js$/ }, () => ({
      contents: "exports.MqttClient = require('./lib/client.js').default;",
    }));
    onLoad({ filter: /node_modules[/\\]worker-timers[/\\]/ }, () => ({
      contents: 'module.exports = { setInterval, clearInterval };',
    }));
    onResolve({ filter: /^readable-stream$/ }, () => ({ path: 'node:stream', external: true }));
  },
};
