import type { Command } from 'commander';
import { createProgram } from '../../cli/program';

function below(parent: Command, words = 'trunkline'): [string, Command][] {
  return parent.commands.flatMap((command) => {
    const name = `${words} ${command.name()}`;
    return [[name, command], ...below(command, name)];
  });
}

function helpOf(command: Command) {
  let text = '';
  command.configureOutput({ writeOut: (part) => (text += part) }).outputHelp();
  return text;
}

test.each(below(createProgram()))('%s has help that says what it does and shows how', (name, command) => {
  expect(command.description()).toMatch(/\S+ \S+/);
  expect(command.options.filter(({ description }) => !description).map(({ flags }) => flags)).toEqual([]);
  if (command.commands.length > 0) return;

  const examples = [...helpOf(command).matchAll(new RegExp(`(?<!Usage: )${name}\\b(.*)`, 'g'))].map(([, rest]) => rest);
  expect(examples).not.toEqual([]);
  const flags = examples.flatMap((rest) => rest.split(/ [|&;#]| -- /)[0].match(/(?<= )--[\w-]+/g) ?? []);
  expect(command.options.map(({ long }) => long)).toEqual(expect.arrayContaining(flags));
});
