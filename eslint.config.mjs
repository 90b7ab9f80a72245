import js from '@eslint/js';
import globals from 'globals';
import ts from 'typescript-eslint';

const BELOW_MONOREPO = ['core', 'runtime', 'git', 'db'];

/** Which folders each folder may import: `values` for anything, `types` for `import type` alone. */
const LAYERS = {
  core: { values: [] },
  runtime: { values: ['core'] },
  git: { values: ['core', 'runtime'] },
  db: { values: ['core', 'runtime'] },
  monorepo: { values: BELOW_MONOREPO },
  activities: { values: [...BELOW_MONOREPO, 'monorepo'] },
  workflows: { values: ['core'], types: ['activities'] },
  worker: { values: ['core', 'runtime', 'activities'] },
  gateway: { values: [...BELOW_MONOREPO, 'monorepo'], types: ['workflows'] },
};
const FOLDERS = [...Object.keys(LAYERS), 'cli', 'bench', 'test'];

const SPAWNING = { regex: '^node:child_process$|^simple-git$', message: 'Only git/ and cli/ start programs.' };
const FURTHER_RULES = {
  core: [{ regex: '^(?!\\.|zod$|picomatch$|node:crypto$)', message: 'core/ does no I/O.' }],
  workflows: [
    { regex: '^(?!\\.|@temporalio/workflow$)', message: 'Workflows are deterministic.' },
    { regex: '^\\.\\./core/(?!operations$)', allowTypeImports: true, message: 'Workflows run only core/operations.' },
  ],
  git: [],
};

function layerRules(folder, { values, types = [] }) {
  const patterns = FOLDERS.filter((other) => other !== folder && !values.includes(other)).map((other) => ({
    regex: `^(\\.\\./)+${other}(/|$)`,
    allowTypeImports: types.includes(other),
    message: `${folder}/ may not import ${other}/.`,
  }));
  patterns.push(...(FURTHER_RULES[folder] ?? [SPAWNING]));
  return { files: [`${folder}/**`], rules: { '@typescript-eslint/no-restricted-imports': ['error', { patterns }] } };
}

export default ts.config(
  { ignores: ['dist', '.trunkline'] },
  js.configs.recommended,
  { languageOptions: { globals: globals.node }, rules: { eqeqeq: 'error' } },
  {
    files: ['**/*.ts'],
    ignores: ['test/**'],
    extends: [ts.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
      'max-lines-per-function': ['error', { max: 70, skipBlankLines: true, skipComments: true }],
    },
  },
  { files: ['test/**'], extends: [ts.configs.recommended], languageOptions: { globals: globals.jest } },
  { files: ['core/**'], rules: { 'no-restricted-globals': ['error', 'process', 'fetch'] } },
  ...Object.entries(LAYERS).map(([folder, layer]) => layerRules(folder, layer)),
);
