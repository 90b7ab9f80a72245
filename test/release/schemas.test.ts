import { schemaBreaks } from './schemas';

const text = { type: 'string' };
const object = (properties: object, ...required: string[]) => ({ type: 'object', properties, required });
const oneOf = (...values: string[]) => ({ ...text, enum: values });

test.each([
  ['a field is added', object({ a: text }), object({ a: text, b: text }), [], []],
  ['a field goes', object({ a: text }, 'a'), object({}), ['x.a has gone'], ['x.a has gone']],
  ['a field becomes required', object({ a: text }), object({ a: text }, 'a'), ['x.a is now required'], []],
  ['a field becomes optional', object({ a: text }, 'a'), object({ a: text }), [], ['x.a may now be absent']],
  ['null is allowed', text, { type: ['string', 'null'] }, [], ['x may now be of type null']],
  ['null is ruled out', { anyOf: [text, { type: 'null' }] }, text, ['x is no longer of type null'], []],
  ['a value is added', oneOf('a'), oneOf('a', 'b'), [], []],
  ['a value goes', oneOf('a', 'b'), oneOf('a'), ['x no longer has the value b'], ['x no longer has the value b']],
  ['any text becomes a choice', text, oneOf('a'), ['x no longer has every value'], []],
  ['a bound is loosened', { ...text, maxLength: 1 }, text, [], []],
  ['a bound is tightened', { maxLength: 2 }, { maxLength: 1 }, ['x has changed its maxLength from 2 to 1'], []],
  ['a pattern is widened', { pattern: '^(a|b)$' }, { pattern: '^(c|b|a)$' }, [], []],
  [
    'a pattern is narrowed',
    { pattern: '^(a|b)$' },
    { pattern: '^a$' },
    ['x has changed its pattern from "^(a|b)$" to "^a$"'],
    [],
  ],
  ['a default changes', { default: 1 }, { default: 2 }, ['x has changed its default from 1 to 2'], []],
  [
    'only the layout changes',
    object({ a: oneOf('a', 'b'), b: text }, 'b'),
    {
      allOf: [object({ a: { oneOf: ['a', 'b'].map((value) => ({ ...text, const: value })) } }), { $ref: '#/$defs/b' }],
      $defs: { b: object({ b: text }, 'b') },
    },
    [],
    [],
  ],
])('the comparison of schemas knows what breaks when %s', (_, before, after, ofInput, ofOutput) => {
  expect(schemaBreaks(before, after, 'input', 'x')).toEqual(ofInput);
  expect(schemaBreaks(before, after, 'output', 'x')).toEqual(ofOutput);
});
