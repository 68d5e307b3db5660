// Reads a text file in whichever encoding and line ends it was saved with.
import { createReadStream } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import { codeOf, InputError, messageOf } from './errors.ts';

const MAX_FILE_MEGABYTES = 4;

const READ_FAULTS: Readonly<Record<string, string>> = {
  ENOENT: 'there is no such file',
  EISDIR: 'this is a folder, not a file',
  EACCES: 'this user may not read it',
};

export async function readUserText(path: string, maxMegabytes = MAX_FILE_MEGABYTES): Promise<string> {
  const maxBytes = maxMegabytes * 1024 * 1024;
  // A stream, because a pipe has no size to check beforehand.
  const bytes = await buffer(createReadStream(path, { end: maxBytes })).catch((error: unknown) => {
    throw new InputError(`${path}: ${READ_FAULTS[codeOf(error) ?? ''] ?? messageOf(error)}.`);
  });
  if (bytes.length > maxBytes)
    throw new InputError(`${path}: the file is over the limit of ${maxMegabytes} MB. Split it.`);
  const [first, second] = bytes;
  const encoding = first === 0xfe || first === 0 ? 'utf-16be' : first === 0xff || second === 0 ? 'utf-16le' : 'utf-8';
  const text = new TextDecoder(encoding).decode(bytes).replace(/\r+\n?/g, '\n');
  if (text.includes('\0')) throw new InputError(`${path}: this is not a text file. Save it as UTF-8.`);
  return text;
}
