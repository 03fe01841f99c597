export type Severity = "DEBUG" | "INFO" | "WARNING" | "ERROR";

/** The message is fixed text; values go in fields. */
export type Log = (severity: Severity, message: string, fields?: Record<string, unknown>) => void;

/** One JSON object per line, with the field names that Cloud Logging lifts out. */
export function jsonLog(write: (line: string) => void = (line) => process.stdout.write(line)): Log {
  return (severity, message, fields) =>
    write(`${JSON.stringify({ severity, message, time: new Date().toISOString(), ...fields })}\n`);
}
