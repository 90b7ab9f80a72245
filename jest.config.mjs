export default {
  roots: ['<rootDir>/test'],
  testRegex: process.env.SLOW_TESTS ? '\\.slow\\.test\\.ts$' : '(?<!\\.slow)\\.test\\.ts$',
  transform: { '\\.ts$': ['@swc/jest', { jsc: { target: 'es2022' } }] },
  globalSetup: '<rootDir>/test/support/global-setup.mjs',
  globalTeardown: '<rootDir>/test/support/global-teardown.mjs',
  testTimeout: 120_000,
  maxWorkers: 2,
};
