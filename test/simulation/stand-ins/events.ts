// For node:events. The stand-in for a signal has no limit on listeners to lift.
export { EventEmitter, once } from 'node:events';

export function setMaxListeners(): void {}
