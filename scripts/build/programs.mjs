// What is built into dist/NAME/, and how.
//
// All that ships carries its libraries inside. A package's lockfile does not bind those who install it, and left to
// npm, the AWS SDK's own dependencies would float to releases that no longer run on Node.js 20.
import { declareConstruct } from './declarations.mjs';
import { devicePackage, storeBesideProgram } from './device-package.mjs';
import { bareMqtt, englishZod, shakenZod } from './slimming.mjs';

const selfContained = {
  // Bundled CommonJS dependencies still call require() for Node's own modules.
  banner: {
    js: "import { createRequire as makeRequire } from 'node:module'; const require = makeRequire(import.meta.url);",
  },
  plugins: [englishZod],
};

/** Only the AWS SDK's ES modules can be shaken down to the commands in use. */
const withAwsSdk = { ...selfContained, mainFields: ['module', 'main'] };

/** These two find files beside their own code, so they are the package's only dependencies. */
const installed = { ...withAwsSdk, external: ['classic-level', 'dynalite'], splitting: true };

/** A construct must use its app's own copy of the CDK. */
const besideCdk = { ...selfContained, external: ['aws-cdk-lib', 'constructs'] };

const inCheckout = { packages: 'external', splitting: true };

/** Each is esbuild's options, with `entry` for its source and an optional `finish(outdir)`. */
export const programs = {
  cli: { entry: 'cli/main.ts', ...installed, plugins: [englishZod, shakenZod] },
  dashboard: { entry: 'cli/dashboard/page/main.tsx', platform: 'browser', target: 'es2022', minify: true },
  cloud: { entry: 'local/cloud/main.ts', ...installed },
  supervisor: { entry: 'local/fleet/main.ts', ...installed },
  'stand-in-kubelet': { entry: 'local/stand-in-kubelet/main.ts', ...selfContained },
  agent: {
    entry: 'edge-agent/main.ts',
    ...selfContained,
    plugins: [englishZod, shakenZod, bareMqtt, storeBesideProgram],
    // Names and short lines stay, so that a stack trace in a node's log can still be read.
    minifyWhitespace: true,
    minifySyntax: true,
    lineLimit: 200,
    splitting: true,
    finish: devicePackage,
  },
  'cluster-agent': { entry: 'cluster-agent/main.ts', ...selfContained },
  lambda: { entry: 'functions/main.ts', ...withAwsSdk, outExtension: { '.js': '.mjs' } },
  cdk: { entry: 'cdk/main.ts', ...besideCdk },
  construct: { entry: 'cdk/index.ts', ...besideCdk, finish: declareConstruct },
  bench: { entry: 'bench/main.ts', ...inCheckout },
  soak: { entry: 'bench/soak/main.ts', ...inCheckout },
  tour: { entry: 'bench/tour/main.ts', ...inCheckout },
};
