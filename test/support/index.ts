export * from './basics';
export * from './clone';
export * from './crash';
export * from './process';
export * from './server';
export * from './gits';
