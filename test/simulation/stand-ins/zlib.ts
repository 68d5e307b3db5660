// For node:zlib. Nothing is compressed, which saves time and decides nothing.
export * from 'node:zlib';

const copy = (bytes: Uint8Array | string): Buffer => Buffer.from(bytes);

export { copy as brotliCompressSync, copy as brotliDecompressSync, copy as deflateRawSync, copy as inflateRawSync };
