export * from './agent';
export * from './cleanup';
export * from './process';
export * from './random';
export * from './run';
export * from './trunkline';
