import { useMay } from "../../access/session";
import { Page } from "../../design/Page";
import { type Tab, Tabs, useTab } from "../../design/Tabs";
import { EraseForm } from "./EraseForm";
import { Erasures } from "./Erasures";
import { HoldForm, Holds } from "./Holds";

const PARTS: [Tab, ...Tab[]] = [
  { id: "erasures", label: "Erasures" },
  { id: "holds", label: "Legal holds" },
];

export default function PrivacyPage() {
  const acts = useMay()("privacy");
  const holds = useTab("part", PARTS).id === "holds";
  return (
    <Page
      title="Privacy"
      about="Erase a person's data with a signed receipt, or keep records under a legal hold"
    >
      <Tabs label="Parts" parameter="part" tabs={PARTS} />
      {acts && (holds ? <HoldForm /> : <EraseForm />)}
      {holds ? <Holds /> : <Erasures />}
    </Page>
  );
}
