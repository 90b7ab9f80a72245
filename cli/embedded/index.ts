export { findPostgres } from './find-postgres';
export { lockDataDir } from './lock';
export type { EmbeddedOptions } from './options';
export { embeddedPostgresUrl, startPostgres } from './postgres';
export { startTemporal } from './temporal';
