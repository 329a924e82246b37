// Checks style sheets against the CSS grammar, as css-tree knows it: check-css.js FILE...
/* eslint-env node */
const { readFileSync } = require('fs');
const { generate, lexer, parse, walk } = require('css-tree');

for (const path of process.argv.slice(2)) {
  const complain = (line, message) => {
    console.error(`${path}:${line}: ${message}`);
    process.exitCode = 1;
  };
  const onParseError = error => complain(error.line, error.message);
  walk(parse(readFileSync(path, 'utf8'), { positions: true, onParseError }), node => {
    if (node.type !== 'Declaration' || node.property.startsWith('--')) return;
    // What a variable stands for is not known here, so beside one only the property is checked.
    const error = generate(node.value).includes('var(') ? lexer.checkPropertyName(node.property) :
      lexer.matchProperty(node.property, node.value).error;
    if (error) complain(node.loc.start.line, error.message);
  });
}
