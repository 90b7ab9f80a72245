export * from './basics';
export * from './clone';
export * from './process';
export * from './server';
