import path from 'node:path';

export const END2END = path.resolve(import.meta.dirname, '..');
export const ROOT = path.resolve(END2END, '..');
export const CACHE = path.join(END2END, '.cache');

export const BINARY = path.resolve(
  ROOT,
  process.env.CARGO_TARGET_DIR ?? 'target',
  process.env.TEST_PROFILE ?? 'debug',
  'purser',
);

/** A program in the virtual environment that `make test` sets up. */
export const python = (program: string): string => path.join(CACHE, 'python/bin', program);
