% Splits each constraint into groups, one for each binding of its qualifiers that counts.
%
% Reads    constraint/2, item/2, item_by_item/1, and the matches of items.lp
% Derives  group_type(Group, Type)     Group is (Constraint, all, Binding), or (Constraint, Item, Binding)
%          takes_part(Group, Slot)     one for each item that does not sit this binding out
%          in_group(Group, Instance)   some item of the group matches the instance

#defined constraint/2.
#defined item_by_item/1.

% Some types take each item as a constraint of its own. Its bindings are those under which it matches something.
own_constraint(Constraint, Item) :- constraint(Constraint, Type), item_by_item(Type), item(Constraint, Item).
takes_part((Constraint, Item, Binding), (Item, Binding)) :-
    own_constraint(Constraint, Item), matches((Item, Binding), _).

% An item without qualifiers takes part even if it matches nothing.
takes_part((Constraint, Item, ()), (Item, ())) :- own_constraint(Constraint, Item), not has_qualifier(Item, _).

% For the other types, bind one qualifier at a time, and only to entities with which some item can still match.
% Own is the share of the binding that concerns the item.
can_extend(Item, Own, Qualifier, Entity) :- read_up_to(Item, _, _, (Own, Qualifier, Entity)).
still_in(Constraint, #inf, (), Item, ()) :- item(Constraint, Item), not own_constraint(Constraint, Item).
still_in(Constraint, Qualifier, (Binding, Qualifier, Entity), Item, (Own, Qualifier, Entity)) :-
    still_in(Constraint, Previous, Binding, Item, Own), next_qualifier(Constraint, Previous, Qualifier),
    can_extend(Item, Own, Qualifier, Entity).

% An item that lacks a qualifier joins all of that qualifier's groups.
lacks_qualifier(Constraint, Item, Qualifier) :-
    item(Constraint, Item), has_qualifier(Constraint, Qualifier), not has_qualifier(Item, Qualifier).
extended_by(Constraint, Binding, Qualifier, Entity) :- still_in(Constraint, _, (Binding, Qualifier, Entity), _, _).
still_in(Constraint, Qualifier, (Binding, Qualifier, Entity), Item, Own) :-
    still_in(Constraint, _, Binding, Item, Own), lacks_qualifier(Constraint, Item, Qualifier),
    extended_by(Constraint, Binding, Qualifier, Entity).

% A binding counts if, for each qualifier, some item that carries it matches an instance.
in_at_last(Constraint, Binding, Item, Own) :-
    still_in(Constraint, Last, Binding, Item, Own), last_qualifier(Constraint, Last).
binding_fails(Constraint, Binding) :-
    in_at_last(Constraint, Binding, _, _), has_qualifier(Constraint, Qualifier),
    #count { Item : in_at_last(Constraint, Binding, Item, _), has_qualifier(Item, Qualifier) } = 0.
takes_part((Constraint, all, Binding), (Item, Own)) :-
    in_at_last(Constraint, Binding, Item, Own), not binding_fails(Constraint, Binding).

% What the constraint types need to know of a group.
group_type((Constraint, Scope, Binding), Type) :-
    takes_part((Constraint, Scope, Binding), _), constraint(Constraint, Type).
in_group(Group, Instance) :- takes_part(Group, Slot), matches(Slot, Instance).
