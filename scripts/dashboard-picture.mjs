// Writes docs/dashboard.png anew. It needs Chromium and "npm run build". The simulated fleet is the tests' own, so
// it runs under their runner.
import { startVitest } from 'vitest/node';

const vitest = await startVitest('test', [], {
  config: false,
  watch: false,
  include: ['test/system/dashboard.picture.ts'],
  env: { AWS_EC2_METADATA_DISABLED: 'true', AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: 'true' },
  testTimeout: 300_000,
});
await vitest.close();
