import { readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { describe, expect, test, vi } from 'vitest';
import type { NodeCredential } from '../../../edge-agent/host/node-credential.ts';
import type { Transport } from '../../../lib/net/http.ts';
import { createAuthority, generateKey, issue } from '../../../lib/pki/certificates.ts';
import { InputError } from '../../../lib/runtime/errors.ts';
import { writeAtomically } from '../../../lib/runtime/files.ts';
import { Scope } from '../../../lib/runtime/tasks.ts';
import { scratchFolder } from '../../support/scratch-folder.ts';
import { CERTIFICATE_FILES, loadCredential, writeCertificate } from './test-credential.ts';

const authority = await createAuthority('test');
const certificateFor = (node: string) => issue(authority, { commonName: `system:node:${node}` });

describe('a certificate', () => {
  test('that someone else rotates is picked up, but never half of it', async () => {
    const [dir, first, second] = [await scratchFolder(), await certificateFor('till'), await certificateFor('till')];
    await writeCertificate(dir, first);
    const credential = await loadCredential(dir);
    using scope = new Scope();
    const changed = vi.fn();
    credential.changed.subscribe(changed, scope.signal);

    await writeCertificate(dir, { cert: second.cert, key: first.key });
    expect([await credential.tls(), await credential.authorization()]).toEqual([first, undefined]);
    await writeCertificate(dir, second);
    credential.rejected();
    await expect.poll(() => changed.mock.calls.length).toBe(1);
    expect(await credential.tls()).toEqual(second);
    expect(changed).toHaveBeenCalledOnce();
  });

  test('that never expires causes no request', async () => {
    const dir = await scratchFolder();
    await writeCertificate(dir, await certificateFor('till'));
    const credential = await loadCredential(dir);
    const transport = vi.fn<Transport>();
    using scope = new Scope();
    const running = credential.run(transport, scope.signal);
    // Reads take turns, so by the end of this one the loop has made up its mind.
    await credential.tls();
    scope.abort();
    await running;
    expect(transport).not.toHaveBeenCalled();
  });

  test('is used when the renewed one is damaged', async () => {
    const [dir, configured] = [await scratchFolder(), await certificateFor('till')];
    await writeCertificate(dir, configured);
    await writeAtomically(join(dir, 'state/node-client.pem'), Buffer.alloc(900));
    expect(await (await loadCredential(dir)).tls()).toEqual(configured);
  });

  test('that cannot be used is refused with its cause', async () => {
    const dir = await scratchFolder();
    const refusal = (message: RegExp) =>
      expect.objectContaining({ name: InputError.name, message: expect.stringMatching(message) });
    await expect(loadCredential(dir)).rejects.toEqual(refusal(/Cannot read apiServer.certFile/));
    await writeCertificate(dir, { ...(await certificateFor('till')), key: generateKey() });
    await expect(loadCredential(dir)).rejects.toEqual(refusal(/the key is not the certificate's/));
    await writeCertificate(dir, await certificateFor('office'));
    await expect(loadCredential(dir)).rejects.toEqual(refusal(/is for system:node:office/));
    for (const settings of [{}, { certFile: 'node.crt' }, { ...CERTIFICATE_FILES, exec: { command: 'plugin' } }]) {
      await expect(loadCredential(dir, settings)).rejects.toThrow(/either as certFile and keyFile, or as exec/);
    }
    await expect(loadCredential(dir, { exec: { command: './none' } })).rejects.toEqual(refusal(/Cannot run/));
  });
});

describe('an exec plugin', () => {
  /** It notes each run, and answers with the status in a file. */
  const SCRIPT = `
    const { appendFileSync, readFileSync } = require('node:fs');
    const { FOLDER, KUBERNETES_EXEC_INFO } = process.env;
    appendFileSync(FOLDER + '/runs', process.argv[1] + '\\n');
    const status = JSON.parse(readFileSync(FOLDER + '/status'));
    console.log(JSON.stringify({ ...JSON.parse(KUBERNETES_EXEC_INFO), status }));`;

  function load(dir: string, script = SCRIPT, timeoutSeconds = 30): Promise<NodeCredential> {
    const [args, env] = [['-e', script, '$HOME; *'], [{ name: 'FOLDER', value: dir }]];
    return loadCredential(dir, { exec: { command: process.execPath, args, env, timeoutSeconds } });
  }
  const answer = (dir: string, status: object) => writeAtomically(join(dir, 'status'), JSON.stringify(status));
  const runs = async (dir: string) => (await readFile(join(dir, 'runs'), 'utf8')).trim().split('\n');
  const expiringIn = (ms: number) => new Date(Date.now() + ms).toISOString();

  test('runs once for many callers, with no shell, and again when its token is refused', async () => {
    const dir = await scratchFolder();
    await answer(dir, { token: 'one', expirationTimestamp: expiringIn(3600_000) });
    const credential = await load(dir);
    const answers = await Promise.all([credential.authorization(), credential.authorization(), credential.tls()]);
    expect(answers).toEqual(['Bearer one', 'Bearer one', {}]);
    await answer(dir, { token: 'two' });
    expect([await credential.authorization(), await runs(dir)]).toEqual(['Bearer one', ['$HOME; *']]);

    credential.rejected();
    await expect.poll(() => credential.authorization()).toBe('Bearer two');
    expect(await runs(dir)).toHaveLength(2);
  });

  test('is run again as its answer expires, and the old answer serves while it fails', async () => {
    const dir = await scratchFolder();
    await answer(dir, { token: 'one', expirationTimestamp: expiringIn(500) });
    const credential = await load(dir);
    expect(await credential.authorization()).toBe('Bearer one');
    await rm(join(dir, 'status'));
    await expect
      .poll(async () => [await credential.authorization(), (await runs(dir)).length > 1])
      .toEqual(['Bearer one', true]);
    await answer(dir, { token: 'two' });
    await expect.poll(() => credential.authorization()).toBe('Bearer two');
  });

  test('may give certificates, and a new one is announced', async () => {
    const [dir, first, second] = [await scratchFolder(), await certificateFor('till'), await certificateFor('till')];
    await answer(dir, { clientCertificateData: first.cert, clientKeyData: first.key });
    const credential = await load(dir);
    using scope = new Scope();
    const changed = vi.fn();
    credential.changed.subscribe(changed, scope.signal);
    expect([await credential.tls(), await credential.authorization()]).toEqual([first, undefined]);

    await answer(dir, { clientCertificateData: second.cert, clientKeyData: second.key });
    credential.rejected();
    await expect.poll(() => credential.tls()).toEqual(second);
    expect(changed).toHaveBeenCalledOnce();
  });

  test.each([
    ['setInterval(() => {}, 1000)', 0.2, /no answer within 0.2 s/],
    ['console.error("no such role"); process.exit(3)', 30, /failed \(code 3\) no such role$/],
    ['console.log("secret")', 30, /did not print JSON$/],
    ['console.log(`{"kind":"ExecCredential","status":{}}`)', 30, /neither a token nor a certificate/],
  ])('that runs %s fails with its cause', async (script, timeoutSeconds, message) => {
    const credential = await load(await scratchFolder(), script, timeoutSeconds);
    await expect(credential.authorization()).rejects.toThrow(message);
  });

  test('is ended when the agent stops', async () => {
    const dir = await scratchFolder();
    await writeFile(join(dir, 'status'), '{}');
    const credential = await load(dir, `${SCRIPT}; setInterval(() => {}, 1000)`, 300);
    const asking = expect(credential.authorization()).rejects.toThrow(/ABORT_ERR/);
    await expect.poll(() => runs(dir)).toHaveLength(1);
    await credential.run(vi.fn<Transport>(), AbortSignal.abort());
    await asking;
  });
});
