import type { Middleware } from 'koa';
import type { Gateway } from '../gateway';

export function lfs(gateway: Gateway): Middleware {
  void gateway;
  return (_ctx, next) => next();
}
