/** The kinds of source: what to ask about each, and the settings that the answers make. */

import type { Settings } from "../api/types";
import type { Option } from "../ui/controls";
import type { IconName } from "../ui/Icon";

/** By question. One that was not asked, or not answered, is empty. */
export type Answer = (id: string) => string;

export interface Question {
  id: string;
  label: string;
  example?: string;
  hint?: string;
  optional?: boolean;
  /** The first is the default. */
  options?: Option[];
  /** It is answered with the name of an environment variable. */
  secret?: boolean;
  when?(answer: Answer): boolean;
}

interface Source {
  title: string;
  text: string;
  icon: IconName;
  family: "messages" | "files" | "database";
  questions: Question[];
  settings(answer: Answer): Settings;
}

/** In a pipeline "${" starts a variable, but a column's name or a value is only text. */
export const verbatim = (text: string) => text.replaceAll("${", () => "$${");

const variable = (name: string) => name && `\${${name}}`;
const properties = (all: Record<string, string>) =>
  Object.entries(all).flatMap(([name, value]) => (value ? `${name}=${value}` : []));

const usesSasl = (answer: Answer) => answer("protocol").startsWith("SASL");
const isPostgres = (answer: Answer) => answer("engine") === "postgresql";

const REGISTRY: Question = {
  id: "registry",
  label: "Schema registry",
  example: "http://registry:8081",
  hint: "For Avro messages: a Confluent registry's URL, or glue.",
  optional: true,
};
const START: Question = {
  id: "start",
  label: "Start from",
  example: "2025-03-31T18:00:00Z",
  hint: "A time. Without one, the earliest message.",
  optional: true,
};

const kafka: Source = {
  title: "Kafka",
  text: "A topic, or an Event Hub",
  icon: "log",
  family: "messages",
  questions: [
    { id: "brokers", label: "Brokers", example: "broker1:9092,broker2:9092" },
    { id: "topic", label: "Topic", example: "shop.public.orders" },
    {
      id: "protocol",
      label: "Security",
      options: [
        ["", "None"],
        ["SSL", "TLS"],
        ["SASL_SSL", "TLS and a password"],
        ["SASL_PLAINTEXT", "A password, without TLS"],
      ],
    },
    {
      id: "mechanism",
      label: "Mechanism",
      options: ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"].map((name) => [name, name]),
      when: usesSasl,
    },
    { id: "user", label: "User", when: usesSasl },
    { id: "password", label: "Password", secret: true, when: usesSasl },
    START,
    REGISTRY,
  ],
  settings: (answer) => ({
    source: `kafka://${answer("brokers").replaceAll(" ", "")}/${answer("topic")}`,
    property: properties({
      "security.protocol": answer("protocol"),
      "sasl.mechanism": answer("mechanism"),
      "sasl.username": verbatim(answer("user")),
      "sasl.password": variable(answer("password")),
    }),
    start: answer("start"),
    registry: answer("registry"),
  }),
};

const kinesis: Source = {
  title: "Kinesis",
  text: "A data stream on AWS",
  icon: "waves",
  family: "messages",
  questions: [
    {
      id: "stream",
      label: "Stream",
      example: "orders",
      hint: "Read with the server's own AWS credentials.",
    },
    { id: "region", label: "Region", example: "eu-west-1", optional: true },
    START,
    REGISTRY,
  ],
  settings: (answer) => ({
    source: `kinesis://${answer("stream")}`,
    property: properties({ region: answer("region") }),
    start: answer("start"),
    registry: answer("registry"),
  }),
};

const folder: Source = {
  title: "Folder or bucket",
  text: "On the server, S3 or Azure",
  icon: "folder",
  family: "files",
  questions: [
    {
      id: "path",
      label: "Path or URL",
      example: "inbox/orders or s3://landing/orders",
      hint: "A folder, a file or a pattern. A local path starts from the served folder.",
    },
  ],
  settings: (answer) => ({ source: answer("path") }),
};

const hdfs: Source = {
  title: "HDFS",
  text: "A folder, through WebHDFS",
  icon: "cluster",
  family: "files",
  questions: [
    { id: "node", label: "Name node", example: "namenode:9870", hint: "Its web address." },
    { id: "path", label: "Path", example: "/landing/orders" },
  ],
  settings(answer) {
    const node = answer("node")
      .replace(/^https:/, "swebhdfs:")
      .replace(/^http:/, "webhdfs:");
    const root = (node.includes("://") ? node : `webhdfs://${node}`).replace(/\/+$/, "");
    return { source: `${root}/${answer("path").replace(/^\/+/, "")}` };
  },
};

const database: Source = {
  title: "Database",
  text: "PostgreSQL, or any by ODBC",
  icon: "database",
  family: "database",
  questions: [
    {
      id: "engine",
      label: "Kind",
      options: [
        ["postgresql", "PostgreSQL or Greenplum"],
        ["odbc", "ODBC data source"],
      ],
    },
    { id: "host", label: "Host", example: "db.example.com:5432", when: isPostgres },
    { id: "database", label: "Database name", example: "shop", when: isPostgres },
    { id: "user", label: "User", example: "reader", when: isPostgres },
    {
      id: "password",
      label: "Password",
      hint: "Its value goes into a URL, so it must be percent-encoded.",
      secret: true,
      optional: true,
      when: isPostgres,
    },
    {
      id: "dsn",
      label: "Data source",
      example: "mainframe",
      hint: "Its name in the server's odbc.ini.",
      when: (answer) => !isPostgres(answer),
    },
    { id: "table", label: "Table or view", example: "sales.orders" },
  ],
  settings(answer) {
    const login = [encodeURIComponent(answer("user")), variable(answer("password"))];
    const place = `${answer("host")}/${encodeURIComponent(answer("database"))}`;
    const url = `postgresql://${login.filter(Boolean).join(":")}@${place}`;
    return {
      source: isPostgres(answer) ? url : `odbc:${answer("dsn")}`,
      "source-table": verbatim(answer("table")),
    };
  },
};

const upload: Source = {
  title: "Upload a file",
  text: "CSV, JSON, Parquet or Avro",
  icon: "upload",
  family: "files",
  questions: [],
  settings: (answer) => ({ source: answer("folder") }),
};

export const SOURCES = { upload, folder, database, kafka, kinesis, hdfs };
export type SourceKind = keyof typeof SOURCES;

export function answersTo(questions: Question[], given: Record<string, string> = {}): Answer {
  const answer: Answer = (id) => {
    const question = questions.find((each) => each.id === id);
    if (question?.when?.(answer) === false) return "";
    return given[id]?.trim() ?? question?.options?.[0]?.[0] ?? "";
  };
  return answer;
}

const detected = (...names: string[]): Option[] => [
  ["", "Detect"],
  ...names.map((name): Option => [name, name]),
];

/** Settings under their own names, for input that is not read as it should be. */
export const READING: Question[] = [
  { id: "format", label: "Format", options: detected("csv", "json", "parquet", "avro") },
  {
    id: "envelope",
    label: "Envelope",
    options: detected("debezium", "maxwell", "canal", "dms", "ogg", "dynamodb", "none"),
  },
  { id: "source-table", label: "Table of a mixed feed", example: "orders" },
  { id: "delimiter", label: "Delimiter", example: "; or tab" },
  { id: "date-format", label: "Date format", example: "%d/%m/%Y" },
  { id: "null", label: "Text that means NULL", example: "n/a" },
  { id: "schema", label: "Column types", example: "zip VARCHAR, price DECIMAL(9,2)" },
].map((question) => ({ ...question, optional: true }));
