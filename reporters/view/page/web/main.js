// Connects the parts of the page to the one view.

import { callsPanel } from "./calls_panel.js";
import { showChosen } from "./chosen.js";
import { showControls } from "./controls.js";
import { byId } from "./dom.js";
import { functionPanel } from "./function_panel.js";
import { Graph } from "./graph.js";
import { linesPanel } from "./lines_panel.js";
import { showPanels } from "./panels.js";
import { Recording } from "./recording.js";
import { showSearch } from "./search_box.js";
import { Selection } from "./selection.js";
import { spanPanels } from "./span_panel.js";
import { ViewState } from "./state.js";
import { showSummary } from "./summary.js";
import { followTheme } from "./theme.js";
import { Timeline } from "./timeline.js";

followTheme();
const recording = new Recording();
const state = new ViewState(recording.about.inverted);
const selection = new Selection(recording, state);

// What takes room comes before the graph, which fills the rest.
showControls(selection);
showSummary(selection);
showChosen(selection);
byId("time").hidden = !recording.about.sliceNs;
if (recording.about.sliceNs) new Timeline(selection);
const [ofCode, ofSpans] = [[functionPanel, callsPanel, linesPanel].map((make) => make(selection)),
  spanPanels(selection)];
showPanels(state, recording.hasCode ? [...ofCode, ...ofSpans] : [...ofSpans, ...ofCode]);
showSearch(selection, new Graph(selection));
