// Starts kiln-lsp, and starts it again when its settings change.

import * as vscode from 'vscode';
import {LanguageClient, LanguageClientOptions, RevealOutputChannelOn} from 'vscode-languageclient/node';

// Other extensions may give OpenCL and HIP languages of their own.
const LANGUAGES: string[] = ['c', 'cpp', 'cuda-cpp', 'hip', 'llvm', 'opencl'];

let client: LanguageClient | undefined;
let restarting: Promise<void> = Promise.resolve();

function clientOptions(outputChannel: vscode.OutputChannel): LanguageClientOptions {
  return {
    documentSelector: LANGUAGES.map(language => ({scheme: 'file', language})),
    outputChannel,
    revealOutputChannelOn: RevealOutputChannelOn.Never,
    middleware: {
      window: {
        // All that the server shows is a function's assembly, which belongs beside its source.
        async showDocument({uri}): Promise<{success: boolean}> {
          await vscode.window.showTextDocument(vscode.Uri.parse(uri), {viewColumn: vscode.ViewColumn.Beside});
          return {success: true};
        },
      },
    },
  };
}

async function start(output: vscode.OutputChannel): Promise<void> {
  await deactivate();
  const settings = vscode.workspace.getConfiguration('kiln');
  const command = settings.get<string>('path', 'kiln-lsp');
  const next = new LanguageClient('kiln', 'Kiln', {command, args: settings.get<string[]>('arguments', [])},
                                  clientOptions(output));
  try {
    await next.start();
    client = next;
  } catch {
    const remedy = 'Open Settings';
    void vscode.window
        .showErrorMessage(`Kiln cannot start "${command}". Install it, or mend kiln.path and kiln.arguments.`, remedy)
        .then(choice => choice === remedy && vscode.commands.executeCommand('workbench.action.openSettings', 'kiln.'));
  }
}

export async function activate(context: vscode.ExtensionContext): Promise<void> {
  const output = vscode.window.createOutputChannel('Kiln');
  const restart = (): Promise<void> => restarting = restarting.then(() => start(output));
  context.subscriptions.push(
      output, vscode.commands.registerCommand('kiln.restart', restart),
      vscode.workspace.onDidChangeConfiguration(change => change.affectsConfiguration('kiln') && restart()));
  await restart();
}

export async function deactivate(): Promise<void> {
  const running = client;
  client = undefined;
  // One that has crashed cannot be stopped.
  await running?.dispose().catch(() => undefined);
}
