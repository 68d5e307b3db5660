// Unit tests share their workers, so each file hands on the environment, the globals and the clock as it found them.
import { afterAll, vi } from 'vitest';

afterAll(() => void vi.unstubAllEnvs().unstubAllGlobals().useRealTimers());
