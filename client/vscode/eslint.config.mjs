// For the extension, and for the report's page, whose scripts .ci/lint checks as one.
import js from '@eslint/js';
import globals from 'globals';
import typescript from 'typescript-eslint';

export default [
  js.configs.recommended,
  {files: ['page.js'], languageOptions: {sourceType: 'script', globals: globals.browser}},
  ...typescript.configs.recommended.map(config => ({...config, files: ['src/*.ts']})),
];
