export { guardMounts } from './guard';
export { landMount } from './land';
export { mountedRefs } from './refs';
