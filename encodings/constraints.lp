% What each type of constraint means. To add a type, declare it and say when a group violates it.
%
% Reads    max_processes/1, chosen/1, and the groups of groups.lp
% Derives  violated(Reason)   Reason is a group, or max_processes

#defined max_processes/1.

% A slot has a chosen instance.
slot_chosen(Slot) :- matches(Slot, Instance), chosen(Instance).

% necessary: each item, taken on its own, has a chosen instance.
constraint_type("necessary").
item_by_item("necessary").
violated(Group) :- group_type(Group, "necessary"), takes_part(Group, Slot), not slot_chosen(Slot).

% forbidden: no item, taken on its own, has a chosen instance.
constraint_type("forbidden").
item_by_item("forbidden").
violated(Group) :- group_type(Group, "forbidden"), takes_part(Group, Slot), slot_chosen(Slot).

% always-together: every item has a chosen instance, or none has.
constraint_type("always-together").
group_begun(Group) :- group_type(Group, "always-together"), takes_part(Group, Slot), slot_chosen(Slot).
violated(Group) :- group_begun(Group), takes_part(Group, Slot), not slot_chosen(Slot).

% at-most-one: at most one of all the matched instances is chosen.
constraint_type("at-most-one").
violated(Group) :-
    group_type(Group, "at-most-one"), #count { Instance : in_group(Group, Instance), chosen(Instance) } > 1.

% exactly-one: exactly one of all the matched instances is chosen.
constraint_type("exactly-one").
violated(Group) :-
    group_type(Group, "exactly-one"), #count { Instance : in_group(Group, Instance), chosen(Instance) } != 1.

% A structure holds at most max_processes instances.
violated(max_processes) :- max_processes(Most), #count { Instance : chosen(Instance) } > Most.
