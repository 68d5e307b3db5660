import { describe, expect, it } from 'vitest';
import { withoutManagedFields } from '../../../../edge-agent/proxy/writes/managed-fields.ts';
import { PROTOBUF } from '../../../../lib/kube/protobuf.ts';

const field = (tag: string, content: string): string => `${tag}${String.fromCharCode(content.length)}${content}`;

function lease(managedFields: readonly string[]): Buffer {
  const metadata = field('\x0a', 'till') + managedFields.map((entry) => field('\x8a\x01', entry)).join('');
  const object = field('\x0a', metadata) + field('\x12', '\x10\x28');
  return Buffer.from(`k8s\0${field('\x0a', 'Lease')}${field('\x12', object)}${field('\x1a', '')}`, 'latin1');
}

describe('a renewal', () => {
  const whole = lease(['kubelet', 'rockpool']);

  it('loses every entry of its managedFields, and nothing else', () => {
    expect(withoutManagedFields(whole, PROTOBUF)).toEqual(lease([]));
  });

  it('is left as it is if it is cut short, or is not protobuf', () => {
    const cut = whole.subarray(0, -10);
    expect(withoutManagedFields(cut, PROTOBUF)).toBe(cut);
    expect(withoutManagedFields(whole, 'application/json')).toBe(whole);
  });
});
