// The names under which shapes are published. A body or reply that is not listed is named after its route.

import type { TSchema } from "@sinclair/typebox";
import { HoldContext } from "../../approvals/context.ts";
import { ApprovalEvent } from "../../approvals/events.ts";
import { Freeze, FreezeRequest } from "../../approvals/freeze.ts";
import { Grant } from "../../approvals/grant.ts";
import { StandingApproval } from "../../approvals/standing.ts";
import { Story } from "../../approvals/story.ts";
import { Hold, HoldProgress, HoldStatus } from "../../approvals/view.ts";
import { VoteRequest } from "../../approvals/vote.ts";
import { Term } from "../../base/conditions.ts";
import { ErrorBody } from "../../base/error-body.ts";
import { Closed } from "../../base/json/shape.ts";
import { Features, GroundingMode, RequestBinding, ToolAdvice } from "../../base/options.ts";
import { Limits, Retention } from "../../base/settings/limits.ts";
import { Profile, ProfileBinding } from "../../base/settings/profiles.ts";
import { Settings } from "../../base/settings/settings.ts";
import { Evidence, Outcomes, Reason, Verdict } from "../../base/verdict.ts";
import { Collection, CollectionRequest } from "../../identity/collections.ts";
import { Key, KeyRequest, NewKey } from "../../identity/keys.ts";
import { DecisionRequest, LoggedOutcome, OutcomeRequest } from "../../judge/outcomes/decisions.ts";
import { Configuration, ContextSchema, Policy, PolicyChange, PolicySetup } from "../../judge/outcomes/record.ts";
import { ChoiceReport } from "../../judge/selection.ts";
import { ShadowReport } from "../../judge/shadow.ts";
import { FeedbackRequest, Votes } from "../../memory/feedback.ts";
import { ChatSession } from "../../memory/history.ts";
import { JobStatus } from "../../memory/learning/jobs.ts";
import { ProfileFact } from "../../memory/recall/context.ts";
import { Grounding } from "../../memory/search/ground.ts";
import * as memory from "../../memory/shapes.ts";
import { FeedRequest, Opened, Push, SubscribeRequest } from "../../memory/subscribe/shapes.ts";
import { Advice } from "../../pipeline/advice.ts";
import { Redemption } from "../../pipeline/redeem.ts";
import { Action, InputBinding, PolicyInput } from "../../policy/input.ts";
import { AssessRequest, ChatRequest } from "../../protocols/chat/request.ts";
import { Tool, ToolChoice } from "../../protocols/chat/tools.ts";
import { MessagesError } from "../../protocols/messages/errors.ts";
import { MessagesAssessRequest, MessagesRequest } from "../../protocols/messages/request.ts";
import { ResponsesAssessRequest, ResponsesRequest } from "../../protocols/responses/request.ts";
import { Checkpoint, ExportLine } from "../../receipts/checkpoint.ts";
import * as claims from "../../receipts/claims.ts";
import { Receipt } from "../../receipts/receipt.ts";
import { VerdictCounts } from "../../receipts/search.ts";
import { TailEntry, TailPage } from "../../receipts/tail.ts";
import { PageOf } from "../../store/page.ts";
import { ModelList } from "../../upstream/catalogue.ts";
import { ModelResolution } from "../../upstream/reply.ts";
import { ChatChunk, ChatReply } from "../routes/chat.ts";
import { MessagesEvent, MessagesReply } from "../routes/messages.ts";
import { ResponsesEvent, ResponsesReply } from "../routes/responses.ts";

export const NAMED: Record<string, TSchema> = {
  ...{ ChatRequest, ChatReply, ChatChunk, AssessRequest, Tool, ToolChoice, ToolAdvice, RequestBinding, Features },
  ...{ MessagesRequest, MessagesReply, MessagesEvent, MessagesError, MessagesAssessRequest },
  ...{ ResponsesRequest, ResponsesReply, ResponsesEvent, ResponsesAssessRequest },
  ...{ Advice, ChoiceReport, Verdict, Reason, Evidence, Outcomes, ModelResolution, ModelList },
  ...{ StandingApproval, StandingApprovalPage: PageOf(StandingApproval) },
  ...{ Hold, HoldPage: PageOf(Hold), HoldStatus, Term, VoteRequest, Redemption, ApprovalEvent, GrantClaims: Grant },
  ...{ Freeze, FreezePage: PageOf(Freeze), FreezeRequest, TailEntry, TailPage },
  ...{ HoldProgress, HoldProgressPage: PageOf(HoldProgress), HoldContext, Story },
  ...{ Receipt, ReceiptPage: PageOf(Receipt), VerdictCounts, ExportLine, CheckpointClaims: Checkpoint, ...claims },
  ...{ Policy, PolicySetup, PolicyChange, Configuration, Action, ContextSchema },
  ...{ DecisionRequest, OutcomeRequest, LoggedOutcome, PolicyInput, InputBinding, ShadowReport },
  ...{ Key, KeyPage: PageOf(Key), KeyRequest, NewKey },
  ...{ Collection, CollectionPage: PageOf(Collection), CollectionRequest },
  ...{ Grounding, GroundingMode, ProfileFact, JobStatus, ChatSession, FeedbackRequest, FeedbackCounts: Votes },
  ...{ SubscribeRequest, FeedRequest, SubscriptionOpened: Opened, SubscriptionPush: Push },
  Memory: memory.StoredMemory,
  MemoryPage: memory.MemoryPage,
  MemoryRequest: memory.MemoryRequest,
  MemoryChange: memory.MemoryChange,
  MemoryBatchRequest: memory.BatchRequest,
  MemoryBatchReply: memory.BatchReply,
  SearchRequest: memory.SearchRequest,
  SearchReply: memory.SearchReply,
  ...{ Settings, Profile, ProfileBinding, Limits, Retention, ErrorBody, Empty: Closed({}) },
};
