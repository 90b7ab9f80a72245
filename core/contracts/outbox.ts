/** How a stretch of background work ended: nothing is left, or it goes on after a pause. */
export type Shift = { idle: true } | { idle?: undefined; pauseMs: number };
