import { useState } from "preact/hooks";
import { api } from "../api/client";
import type { Sample } from "../api/types";
import { useApp } from "../context";
import { counted } from "../format";
import { useAction } from "../hooks";
import { Card, Empty, Failure, Loading, Notices } from "../ui/blocks";
import { Button, Form, type Option, Select, Text, Tiles } from "../ui/controls";
import { FileButton, freshFolder, stemOf, useUpload } from "../ui/FileButton";
import { Grid } from "../ui/Grid";
import {
  BLANK,
  type Draft,
  familyOf,
  hasEnvelope,
  isSampled,
  type StepProps,
  sampleSettings,
} from "./draft";
import { StepBar } from "./parts";
import { answersTo, type Question, READING, SOURCES, type SourceKind } from "./sources";

const TILES = Object.entries(SOURCES).map(([value, source]) => ({
  ...source,
  value: value as SourceKind,
}));

interface QuestionsProps {
  questions: Question[];
  given: Record<string, string>;
  onChange(given: Record<string, string>): void;
}

function Questions({ questions, given, onChange }: QuestionsProps) {
  const { allowed_env } = useApp().server;
  const answer = answersTo(questions, given);
  const control = ({ id, label, hint, example, optional, options, secret }: Question) => {
    const shared = {
      label,
      hint,
      onChange: (value: string) => onChange({ ...given, [id]: value }),
    };
    if (secret) {
      const variables = allowed_env.map((name): Option => [name, `From $${name}`]);
      const help = "An environment variable of the server, from those that --allow-env lists.";
      return (
        <Select
          key={id}
          {...shared}
          hint={hint ? `${help} ${hint}` : help}
          value={answer(id)}
          options={[["", "None"], ...variables]}
        />
      );
    }
    if (options) return <Select key={id} {...shared} value={answer(id)} options={options} />;
    return (
      <Text
        key={id}
        {...shared}
        value={given[id] ?? ""}
        placeholder={example}
        required={!optional}
      />
    );
  };
  return (
    <div class="fields">{questions.filter(({ when }) => when?.(answer) ?? true).map(control)}</div>
  );
}

function DropZone(props: { name?: string; share: number | null; onFile(file: File): void }) {
  const [over, setOver] = useState(false);
  const hover = (event: DragEvent, inside: boolean) => {
    event.preventDefault();
    setOver(inside);
  };
  const drop = (event: DragEvent) => {
    hover(event, false);
    const file = event.dataTransfer?.files[0];
    if (file) props.onFile(file);
  };
  return (
    <section
      class={over ? "drop over" : "drop"}
      aria-label="File"
      onDragOver={(event) => hover(event, true)}
      onDragLeave={(event) => hover(event, false)}
      onDrop={drop}
    >
      {props.name ? (
        <strong class="wrap">{props.name}</strong>
      ) : (
        <p class="muted">Drop a file here, or</p>
      )}
      <FileButton look={props.name ? "" : "primary"} share={props.share} onFile={props.onFile}>
        {props.name ? "Choose another" : "Choose a file"}
      </FileButton>
    </section>
  );
}

function SampleCard({ sample }: { sample: Sample }) {
  const envelope =
    sample.envelope && sample.envelope !== "none" ? `${sample.envelope} envelope` : "no envelope";
  const badges = [sample.format, envelope].filter(Boolean).map((text) => (
    <span key={text} class="badge plain">
      {text}
    </span>
  ));
  const read = `Connected. Read ${counted(sample.records, "record")}, with ${counted(sample.columns.length, "column")}.`;
  return (
    <Card title="Sample" note={read} actions={badges} flush>
      <Notices lines={sample.notices} />
      {sample.columns.length ? (
        <Grid label="Sample" data={sample} />
      ) : (
        <Empty icon="search" title="The source has no records yet">
          <p>You can go on, and write the SQL by hand. Or test again once it has some.</p>
        </Empty>
      )}
    </Card>
  );
}

/** Choices about other columns, or about another source, start afresh. */
function withSample(draft: Draft, sample: Sample): Partial<Draft> {
  const settings = sampleSettings(draft);
  const read = { ...sample, readBy: JSON.stringify(settings) };
  const outline = (of: Sample | null) =>
    JSON.stringify(of?.columns.map(({ name, type }) => [name, type]));
  if (outline(sample) === outline(draft.sample)) return { sample: read };
  const file = draft.kind === "upload" ? draft.answers.upload?.file : undefined;
  const name = stemOf(String(settings["source-table"] ?? file ?? settings.source));
  // The server takes any folder for one that grows, and an upload is alone in a folder.
  const whole = file ? !hasEnvelope({ ...draft, sample: read }) : sample.mode === "snapshot";
  const holds = whole ? "dumps" : "changes";
  const schedule = familyOf(draft) === "database" ? "every day at 02:00" : "";
  return { sample: read, shape: BLANK.shape, target: { ...BLANK.target, name, holds, schedule } };
}

export function SourceStep({ draft, change }: StepProps) {
  const action = useAction();
  const upload = useUpload();
  const { kind, answers, sample } = draft;
  const given = answers[kind] ?? {};
  const read = async (from: Draft) =>
    change(withSample(from, await api.sample(sampleSettings(from))));
  const take = async (file: File) => {
    const { folder } = await upload.send(file, freshFolder(file), true);
    const part = { answers: { ...answers, upload: { folder, file: file.name } } };
    change(part);
    await read({ ...draft, ...part });
  };
  const pick = (next: SourceKind) => {
    change({ kind: next });
    action.clear();
  };
  const ready = isSampled(draft) && !action.busy && !action.error;
  const uploading = kind === "upload";
  const todo = uploading && !given.folder ? "Choose a file to go on." : "Test the source to go on.";
  return (
    <>
      <Card title="Where do the rows come from?">
        <Tiles label="Source" tiles={TILES} value={kind} onChange={pick} />
        <Form class="stack" onSubmit={() => action.run(() => read(draft))}>
          {uploading ? (
            <DropZone
              name={given.file}
              share={upload.share}
              onFile={(file) => action.run(() => take(file))}
            />
          ) : (
            <Questions
              questions={SOURCES[kind].questions}
              given={given}
              onChange={(next) => change({ answers: { ...answers, [kind]: next } })}
            />
          )}
          {familyOf(draft) !== "database" && (
            <details>
              <summary>How to read it</summary>
              <Questions
                questions={READING}
                given={draft.reading}
                onChange={(reading) => change({ reading })}
              />
            </details>
          )}
          {(!uploading || (given.folder && !ready && !action.busy)) && (
            <div class="row">
              <Button look={ready ? "" : "primary"} busy={action.busy}>
                {uploading ? "Read it again" : "Test the connection"}
              </Button>
            </div>
          )}
        </Form>
      </Card>
      {action.busy && upload.share === null && <Loading text="Reading a sample…" />}
      <Failure error={action.error} title="The source cannot be read" />
      {ready && sample && <SampleCard sample={sample} />}
      <StepBar draft={draft} change={change} note={ready ? "" : todo}>
        <Button look="primary" disabled={!ready} onClick={() => change({ step: 1 })}>
          Next: shape the rows
        </Button>
      </StepBar>
    </>
  );
}
