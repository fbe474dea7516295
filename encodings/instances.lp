% Binds each process to entities in every way that its roles allow.
%
% Reads    entity/2, entity_rank/2, process/2, role/3, distinct/1, symmetric/2
% Derives  instance(Instance)              Instance is (Process, Entities)
%          fills(Instance, Role, Entity)   roles count from 1
%          stands_for(Cast, Instance)      Cast is (Process, Entities) with symmetric roles in any order
%
% Entities is a list of nested pairs, so that a process may have any number of roles: (nasutum, (aurelia, ())).

#defined entity/2.
#defined entity_rank/2.
#defined process/2.
#defined role/3.
#defined distinct/1.
#defined symmetric/2.

% Fill the roles from the last to the first.
cast_from(Process, Roles + 1, ()) :- process(Process, Roles).
cast_from(Process, Role, (Entity, Rest)) :-
    cast_from(Process, Role + 1, Rest), role(Process, Role, Type), entity(Entity, Type).

% Number the entities of each list.
entity_list(Entities) :- cast_from(_, _, Entities).
entity_at((Entity, Rest), 1, Entity) :- entity_list((Entity, Rest)).
entity_at((First, Rest), Place + 1, Entity) :- entity_list((First, Rest)), entity_at(Rest, Place, Entity).

% The roles of a distinct process take different entities.
repeats_entity(Entities) :- entity_at(Entities, Place, Entity), entity_at(Entities, Later, Entity), Place < Later.
valid_cast(Process, Entities) :- cast_from(Process, 1, Entities), not distinct(Process).
valid_cast(Process, Entities) :- cast_from(Process, 1, Entities), not repeats_entity(Entities).

% Without symmetric roles, every cast is an instance of its own.
stands_for((Process, Entities), (Process, Entities)) :- valid_cast(Process, Entities), not symmetric(Process, _).

% Otherwise the entity that has N lower ones in symmetric roles moves to the symmetric role that has N before it.
symmetric_place(Process, Role, Before) :-
    symmetric(Process, Role), Before = #count { Other : symmetric(Process, Other), Other < Role }.
symmetric_rank(Process, Entities, Role, Rank) :-
    valid_cast(Process, Entities), symmetric(Process, Role),
    entity_at(Entities, Role, Entity), entity_rank(Entity, Rank).
sorted_at(Process, Entities, Target, Entity) :-
    symmetric_rank(Process, Entities, Role, Rank), entity_rank(Entity, Rank), symmetric_place(Process, Target, Lower),
    Lower = #count { Other : symmetric_rank(Process, Entities, Other, OtherRank), (OtherRank, Other) < (Rank, Role) }.

% The entities in its other roles stay where they are.
sorted_at(Process, Entities, Role, Entity) :-
    valid_cast(Process, Entities), symmetric(Process, _),
    entity_at(Entities, Role, Entity), not symmetric(Process, Role).

% The sorted list names the one instance that stands for all orders.
sorted_from(Process, Entities, Roles + 1, ()) :- sorted_at(Process, Entities, Roles, _), process(Process, Roles).
sorted_from(Process, Entities, Role, (Entity, Rest)) :-
    sorted_from(Process, Entities, Role + 1, Rest), sorted_at(Process, Entities, Role, Entity).
stands_for((Process, Entities), (Process, Sorted)) :- sorted_from(Process, Entities, 1, Sorted).

% The instances, and which entity fills each role.
instance(Instance) :- stands_for(_, Instance).
fills((Process, Entities), Role, Entity) :- instance((Process, Entities)), entity_at(Entities, Role, Entity).
