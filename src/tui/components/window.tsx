import { Box } from "ink";
import type { ReactNode } from "react";
import { useAppState } from "../hooks/use-model.js";
import { type Area, layoutOf } from "../state/layout.js";
import { noticeRows } from "../state/notice.js";
import type { MainView } from "../state/state.js";
import { span } from "../text/spans.js";
import { BareView } from "./bare-view.js";
import { ChatView } from "./chat-view.js";
import { CountersView } from "./counters-view.js";
import { FabricView } from "./fabric-view.js";
import { HelpView } from "./help-view.js";
import { InputLine } from "./input-line.js";
import { Line, Lines } from "./line.js";
import { MapPane } from "./map-view.js";
import { RoomsView } from "./rooms-view.js";
import { SearchView } from "./search-view.js";
import { chatList, nodeList, otherRoomList, peopleList } from "./side-lists.js";
import { SidePane } from "./side-pane.js";
import { StatusBar } from "./status-bar.js";
import { TitleBar } from "./title-bar.js";

/** The whole window: the bars, the side panes, the main view and the input line. */
export function Window(): ReactNode {
  const state = useAppState();
  const { view, size } = state;
  if (view.name === "bare") return <BareView />;

  const { main, left, right, hasTitleBar, hasStatusBar } = layoutOf(state);
  const cluster = [nodeList(state, right || left), peopleList(state)];
  const leftLists = [chatList(state), ...(right > 0 ? [] : cluster), otherRoomList(state)];
  return (
    <Box flexDirection="column" width={size.columns} height={size.rows}>
      {hasTitleBar && <TitleBar />}
      {main.height > 0 && (
        <Box height={main.height} flexShrink={0} columnGap={1}>
          {left > 0 && <SidePane side="left" width={left} height={main.height} lists={leftLists} />}
          <Box flexDirection="column" width={main.width}>
            <MainPane view={view} area={main} />
          </Box>
          {right > 0 && <SidePane side="right" width={right} height={main.height} lists={cluster} />}
        </Box>
      )}
      <Lines lines={noticeRows(state)} />
      {hasStatusBar && <StatusBar />}
      <InputLine />
    </Box>
  );
}

function MainPane({ view, area }: { view: Exclude<MainView, { name: "bare" }>; area: Area }) {
  const { online } = useAppState();
  if (!online && ["fabric", "map", "counters"].includes(view.name))
    return <Line spans={[span(" The daemon is not connected, so the links are unknown.", "muted")]} />;
  switch (view.name) {
    case "chat":
      return <ChatView area={area} />;
    case "search":
    case "mentions":
      return <SearchView search={view} area={area} />;
    case "rooms":
      return <RoomsView row={view.row} area={area} />;
    case "fabric":
      return <FabricView row={view.row} filter={view.filter} area={area} />;
    case "map":
      return <MapPane view={view} area={area} />;
    case "counters":
      return <CountersView row={view.row} area={area} />;
    case "help":
      return <HelpView row={view.row} area={area} />;
    default:
      return view satisfies never;
  }
}
