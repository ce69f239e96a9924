@id("onboarding-delegates")
permit (principal == Agent::"onboarding", action == Action::"hand_off", resource == Agent::"reviewer");

@id("delegated-tools")
permit (principal, action == Action::"call_tool", resource)
when { context.chain_attested };

@id("letters-need-leave")
@approval
@reason("writing to a supplier takes the scope write:suppliers, or a person's approval")
forbid (principal, action == Action::"call_tool", resource)
when { context.resource like "send_*" }
unless { context.scope.contains("write:suppliers") };
